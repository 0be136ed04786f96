"""Runs experiments whose agents and updaters are Python objects."""
