"""Each net as plain data."""
