"""What both nets train with: the optimizer, samples, folds and batches."""
