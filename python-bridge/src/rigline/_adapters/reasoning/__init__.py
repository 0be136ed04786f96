"""The procedural question generators of the package reasoning-gym."""
