"""The search: group each class's images by where their evidence lies, and test each group."""

from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np
from scipy import ndimage, stats

from saliq.audits.shortcuts.images import MAP_SIDE, Explained
from saliq.imaging import as_png
from saliq.measurement.sources import Source
from saliq_schemas.shortcuts import Candidate, Experiment, Rate, ShortcutSearch, Sighting

FEWEST_IMAGES = 5
SIDE = 8
TRIED = 40


def call_allowance(audit_calls: int) -> int:
    """Return the calls that a search may add to an audit whose maps took this many."""
    return audit_calls // 10


def find_shortcuts(
    images: Sequence[Explained],
    source: Source,
    *,
    max_calls: int,
    seed: int = 0,
    progress: Callable[[float], object] = lambda _: None,
) -> tuple[ShortcutSearch, dict[str, bytes]]:
    """Return the findings, and their pictures by file name."""
    if not source.spec.classifies:
        return ShortcutSearch(not_searched="saliq looks for shortcuts only in classifiers."), {}
    classes = defaultdict(list)
    for image in sorted(images, key=lambda image: image.name):
        classes[image.predicted.index, image.predicted.label].append(image)
    if max(map(len, classes.values()), default=0) < FEWEST_IMAGES:
        return ShortcutSearch(not_searched=f"No class has {FEWEST_IMAGES} images."), {}
    found, pictures = ShortcutSearch(), {}
    for number, ((index, label), own) in enumerate(classes.items()):
        progress(number / len(classes))
        sums = np.array([ndimage.uniform_filter(e.map, SIDE, mode="constant") for e in own])
        held = sums * SIDE**2 > 0.3
        row, column = np.unravel_index((held * sums).sum(axis=0).argmax(), held.shape[1:])
        group = [each for each, there in zip(own, held[:, row, column], strict=True) if there]
        top, left = (np.clip(at - SIDE // 2, 0, MAP_SIDE - SIDE) / MAP_SIDE for at in (row, column))
        if len(group) < FEWEST_IMAGES or max(abs(top - 0.375), abs(left - 0.375)) < 0.2:
            continue
        side, name = SIDE / MAP_SIDE, label or f"class {index}"
        candidate = Candidate(
            index=index,
            label=label,
            sentence=f"'{name}' may depend on this patch: it is in {len(group)} images.",
            kind="fixed",
            place="away from the centre",
            images=[
                Sighting(
                    name=each.name,
                    box=(
                        each.region.x + left * each.region.width,
                        each.region.y + top * each.region.height,
                        side * each.region.width,
                        side * each.region.height,
                    ),
                )
                for each in group
            ],
            evidence=float(sums[held[:, row, column], row, column].mean() * SIDE**2),
            pictures=[f"shortcut-{number + 1}.png"],
        )
        pictures[candidate.pictures[0]] = as_png(group[0].pixels())
        others = [each for key in classes if key != (index, label) for each in classes[key]][:TRIED]
        if not source.leads or not others or found.model_calls + 4 * TRIED > max_calls:
            found.not_tested.append(candidate)
            found.incomplete = "A candidate could not be put to the model."
            continue

        experiments = []
        for hosts, donors, sign in ((group[:TRIED], others, -1), (others, group, 1)):
            changed = []
            for y, x in ((top, left), (0.75 - top, 0.75 - left)):
                flips = 0
                for n, host in enumerate(hosts):
                    pixels, donor = host.pixels().copy(), donors[n % len(donors)].pixels()
                    height, width = np.minimum(pixels.shape[1:], donor.shape[1:])
                    rows = slice(int(y * height), int((y + side) * height))
                    columns = slice(int(x * width), int((x + side) * width))
                    pixels[:, rows, columns] = donor[:, rows, columns]
                    lead = source.leads(pixels[None], own[0].predicted, lambda: None)[0]
                    flips += int(sign * lead > 0)
                changed.append(flips)
            candidate.model_calls += 2 * len(hosts)
            table = [[each, len(hosts) - each] for each in changed]
            cue, control = (_rate(each, len(hosts)) for each in changed)
            p_value = float(stats.fisher_exact(np.array(table), "greater").pvalue)
            experiments.append(Experiment(cue=cue, control=control, p_value=p_value))
        candidate.removal, candidate.paste = experiments
        found.model_calls += candidate.model_calls
        proven = min(each.p_value for each in experiments) < 0.01 / len(classes)
        (found.shortcuts if proven else found.cleared).append(candidate)
    progress(1)
    return found, pictures


def _rate(changed: int, tried: int) -> Rate:
    low, high = stats.binomtest(changed, tried).proportion_ci(method="wilson")
    return Rate(changed=changed, tried=tried, share=changed / tried, interval=(low, high))
