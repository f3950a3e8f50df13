"""Trees of cells, whose leaves list the few simplices or vertices that matter there."""
