"""Checking who may call the API, and how many requests a second each may make."""
