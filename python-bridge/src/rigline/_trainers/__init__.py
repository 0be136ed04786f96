"""What the adapters for trainers share."""
