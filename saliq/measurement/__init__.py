"""The half of an explanation that calls the model."""
