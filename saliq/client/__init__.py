"""`saliq.Client`: a running service, called from Python."""

from saliq.client.client import Client

__all__ = ["Client"]
