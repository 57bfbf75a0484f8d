"""Redis's clock is the only one that all machines share."""

NOW = "local t = redis.call('TIME') local now = t[1] * 1000 + t[2] / 1000"
"""This Lua sets `now`, in milliseconds."""
