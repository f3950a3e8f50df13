"""From labelled rows to a net."""
