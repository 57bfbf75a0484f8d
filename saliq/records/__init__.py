"""Signed records, and checking them."""
