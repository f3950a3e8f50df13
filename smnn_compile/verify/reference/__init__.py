"""Each net in float64, straight from its definition. It imports no target and no bound."""
