"""Floating point: its model, and how many times each computation rounds."""
