"""Test a file against its definition, and search it for a broken promise."""
