"""The ways in: the HTTP API, the gate and the command line."""
