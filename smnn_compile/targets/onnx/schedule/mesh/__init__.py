"""Point location and barycentric coordinates."""
