"""From rows to a curved net with few vertices."""
