"""Numbers as they stand in the sentences of audits and comparisons."""


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def percent(limit: float) -> str:
    """Return a limit with all the digits that it was given."""
    return f"{100 * limit:g}%"
