"""The line net as tiles of batched products."""
