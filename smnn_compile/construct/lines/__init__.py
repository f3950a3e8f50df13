"""Train a line net."""
