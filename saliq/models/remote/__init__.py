"""A model behind a prediction URL."""
