"""Choose the vertices and the complex of a simplicial-map net."""
