"""Finds, installs and starts the server that `serve` runs."""
