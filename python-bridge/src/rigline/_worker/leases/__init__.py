"""Steps that a private server's trainer takes with this worker, and not through the server."""
