"""Pictures of a model's answers, and of a sweep. They need matplotlib, which is an extra."""
