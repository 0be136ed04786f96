"""Curricula over parameters, beside the usual ways to choose them. See docs/results.md."""
