"""What the adapters for SB3, CleanRL, RLlib, TRL and verl-agent share."""
