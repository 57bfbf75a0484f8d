"""The kinds of thing that ImageNet's 1,000 classes are. Their labels seldom say so."""

KINDS = {
    "fish": [(0, 6), (389, 397)],
    "bird": [(7, 24), (80, 100), (127, 146)],
    "amphibian": [(25, 32)],
    "snake": [(52, 68)],
    "reptile": [(33, 68)],
    "dog": [(151, 268)],
    "cat": [(281, 293)],
    "insect": [(300, 326)],
    "monkey": [(370, 382)],
    "animal": [(0, 397)],
    "man-made object": [(398, 922)],
    "food": [(924, 957), (959, 969)],
    "landscape": [(970, 970), (972, 980)],
    "fungus": [(991, 997)],
}
"""Each has its runs of classes, as first and last index. A narrow kind stands before a wide one."""


def kinds_of(index: int, labels: list[str]) -> list[str]:
    """Return the class's kinds, the narrowest first. Other labels than ImageNet's have none."""
    if len(labels) != 1000 or "tench" not in labels[0] or "toilet" not in labels[-1]:
        return []
    return [kind for kind, runs in KINDS.items() if any(a <= index <= b for a, b in runs)]
