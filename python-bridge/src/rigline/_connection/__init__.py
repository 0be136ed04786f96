"""The gRPC channel to a server, which reconnects when it is lost."""
