"""The HTTP API. It reads and enqueues, and never runs a model."""
