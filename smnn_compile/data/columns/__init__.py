"""Which column of a table is the label, and which are features."""
