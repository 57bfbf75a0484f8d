"""What a model's files say about its spec, and what they leave in doubt."""

from dataclasses import dataclass, field
from math import floor
from typing import Any

Fields = dict[str, Any]


@dataclass(frozen=True)
class Findings:
    fields: Fields = field(default_factory=dict)
    doubts: dict[str, str] = field(default_factory=dict)
    """For each field that the owner must state, the reason as a sentence."""

    def __or__(self, later: "Findings") -> "Findings":
        """Merge two sets of findings. A later field replaces ours, and ends any doubt on it."""
        doubts = {name: why for name, why in self.doubts.items() if name not in later.fields}
        return Findings(self.fields | later.fields, doubts | later.doubts)


def framing(
    scaled: list[int], kept: list[int], *, keeps_proportions: bool, source: str
) -> Findings:
    """Describe a resize to `scaled`, then a central crop to `kept`, both as [height, width]."""
    crop = min(part / whole for part, whole in zip(kept, scaled, strict=True))
    if any(part > whole for part, whole in zip(kept, scaled, strict=True)):
        doubt = f"{source} resizes to {scaled} and pads that to {kept}, which saliq cannot do."
    elif [floor(side / crop + 1e-6) for side in kept] != scaled:
        doubt = f"{source} crops the height and the width by different shares, which saliq cannot."
    else:
        resize = "center-crop" if keeps_proportions else "stretch"
        return Findings({"size": kept, "resize": resize, "crop": crop})
    return Findings({"size": kept}, {"resize": doubt})
