"""Every method by its name. The module of that name defines it as `METHOD`."""

from importlib import import_module

from saliq.methods.interface import Method
from saliq_schemas.plans import OPTIONS

METHODS: dict[str, Method] = {
    name: import_module(f"saliq.methods.{name.replace('-', '_')}").METHOD for name in OPTIONS
}
