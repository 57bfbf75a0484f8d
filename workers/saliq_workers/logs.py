"""Logging for saliq's own servers: one JSON object a line, on standard error."""

import logging

from pythonjsonlogger.json import JsonFormatter

from saliq_schemas.settings import Settings


def configure(settings: Settings) -> None:
    handler = logging.StreamHandler()
    names = {"levelname": "level", "name": "logger"}
    fields = "{levelname}{name}{process}{message}"
    handler.setFormatter(JsonFormatter(fields, style="{", rename_fields=names, timestamp=True))
    # Libraries stay at WARNING: the HTTP client's INFO lines hold URLs with their credentials.
    logging.basicConfig(handlers=[handler], level="WARNING", force=True)
    for package in ("saliq", "saliq_store", "saliq_workers", "saliq_service"):
        logging.getLogger(package).setLevel(settings.log_level)
