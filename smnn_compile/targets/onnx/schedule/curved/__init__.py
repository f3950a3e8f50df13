"""The rules for a curved net."""
