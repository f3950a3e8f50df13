"""Files and arrays as tables. No reader knows which column is the label."""
