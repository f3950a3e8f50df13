"""The slack that each test needs, so that as it rounds it implies the exact test.

Every target takes its slack from here, and docs/rounding.md derives it.
"""
