"""Audits: many images, explained here or by a service."""
