"""The parts of scripts/benchmark.py. Each has a `run` that prints its tables."""
