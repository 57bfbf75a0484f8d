"""The random changes that methods make to an image."""
