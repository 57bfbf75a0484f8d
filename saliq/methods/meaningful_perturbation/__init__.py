"""Meaningful perturbation: a search for one smooth mask."""
