"""The places where a mistake in a file would show, for each kind of net."""
