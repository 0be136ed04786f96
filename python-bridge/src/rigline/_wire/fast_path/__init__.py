"""Encodings that exist only for speed."""
