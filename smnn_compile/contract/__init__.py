"""What a user can ask for, and the promise that a model makes in return."""
