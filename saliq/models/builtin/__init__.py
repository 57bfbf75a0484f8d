"""The models that saliq knows by name."""
