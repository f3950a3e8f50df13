"""What another language needs: the model, its description, test vectors and small callers."""
