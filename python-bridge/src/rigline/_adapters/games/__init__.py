"""ALFWorld and TextWorld."""
