"""What a net computes, as a few coarse equations. Each target has one rule for each op."""
