"""Does `saliq.compare` rank the marked images first, and find nothing between two seeds?

    python -m benchmarks.comparing PHOTOGRAPHS --cue logo --share 0.5 --images 60 --budget 300

It audits a model that learnt a planted cue, its honest twin, and the first model again with another
seed. With `--other-budget` it does that once more. A second run uses the maps of the first.
"""

from pathlib import Path
from time import process_time

import numpy as np
import typer

import saliq
from benchmarks.shortcuts.cases import Case


def main(
    photographs: Path,
    cue: str = "watermark",
    share: float = 0.5,
    images: int = 200,
    budget: int = 1000,
    other_budget: int = 0,
):
    case = Case(photographs, cue, share)
    folder = Path("build/comparing", f"{cue}-{share}-{images}-{budget}")
    marked = {sample.name for sample in case.samples[:images] if case.is_marked(sample)}
    for sample in case.samples[:images]:
        (path := folder / "images" / sample.name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(case.file(sample))

    def audited(name, model, **fields):
        saliq.audit(folder / "images", getattr(case, model), case.spec, out=folder / name, **fields)
        return folder / name

    planted = audited("planted", "planted", budget=budget)
    print(f"{cue} on {share:.0%} of a class: {len(marked)} of {images} images, budget {budget}")
    print_ranking(compared(planted, audited("twin", "twin", budget=budget)), marked)
    print_null(compared(planted, audited("planted-seed1", "planted", budget=budget, seed=1)))
    if other_budget:
        again = audited(f"planted-budget{other_budget}", "planted", budget=other_budget, seed=2)
        print_null(compared(planted, again))


def compared(first, second):
    start = process_time()
    comparison = saliq.compare(first, second, out=first.parent / f"against-{second.name}")
    print(f"  against {second.name}: {comparison.counts}; {process_time() - start:.1f} s of CPU")
    return comparison


def print_ranking(comparison, marked):
    is_marked = np.array([each.name in marked for each in comparison.items])
    found = sum(each.name in marked for each in comparison.changed + comparison.moved)
    leading = int(np.argmin([*is_marked, False]))
    print(
        f"    marked: {is_marked[: len(marked)].sum()} of the first {len(marked)}, "
        f"and all of the first {leading}; {found} changed or moved"
    )


def print_null(comparison):
    """These are the figures that `saliq.comparisons.evidence.Null` must not fall short of."""
    tested = [each for each in comparison.items if each.ratio]
    logs = np.log([each.ratio for each in tested])
    alarms = sum(each.p_value < 0.05 for each in tested)
    print(
        f"    ratio: median {np.exp(np.median(logs)):.2f}, σ of its log {logs.std():.2f}, "
        f"largest {np.exp(logs.max()):.2f}; p < 0.05 for {alarms} of {len(tested)}"
    )


if __name__ == "__main__":
    typer.run(main)
