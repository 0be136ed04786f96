"""The calls that a user makes on a server, and their results."""
