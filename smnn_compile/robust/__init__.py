"""What both nets share: the metric space, rounding bounds, the input guard and the final mask."""
