"""A model on disk: safe writing, the seal, the metadata and older formats."""
