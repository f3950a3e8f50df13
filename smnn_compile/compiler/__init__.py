"""From labelled rows to a checked model and its report."""
