"""Finding the cues that a classifier leans on, and proving that it does."""

from saliq.audits.shortcuts.images import Explained, small_map
from saliq.audits.shortcuts.search import call_allowance, find_shortcuts

__all__ = ["Explained", "call_allowance", "find_shortcuts", "small_map"]
