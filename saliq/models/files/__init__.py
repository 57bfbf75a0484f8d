"""A model's files, and what its config files say."""
