"""Served environments: sending resets and steps, and decoding their results."""
