"""Rigline's speed beside its peers, all driven from Python."""
