"""Speed optimisations. Each gives the same results as the plain code that it stands in for."""
