"""Checks on a map: how faithful, how sane and how certain it is, and where it lies."""
