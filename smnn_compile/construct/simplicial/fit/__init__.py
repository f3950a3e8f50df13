"""Few vertices, moved so that the most rows are answered correctly."""
