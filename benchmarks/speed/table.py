"""Every feature, through every interface that has it, on every input."""

from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.speed import timed
from benchmarks.speed.floor import Bare
from benchmarks.speed.inputs import INPUTS
from benchmarks.speed.interfaces import opened

INTERFACES = "library", "client", "http", "cli", "url", "gate"
SECONDS_A_CELL = 1.5
"""What is quicker is repeated, up to seven times."""
MOST_FLOOR_CALLS = 3000
"""For more calls than these, the floor is scaled up."""


def features(given, name, way):
    fields, fine = given.fields, "options" in given.fields
    found = {method: partial(way.explain, method=method, **fields) for method in given.methods}
    found["leg-tv"] = found.pop("leg-tv")  # The pictures are of the last explanation.
    if name in ("library", "client"):
        found["report"] = way.save
    elif name != "cli":
        found["pictures"] = partial(way.fetch, "overlay", "preview", "view", query="?penalty=0.1")
        found["report"] = partial(way.fetch, "report")
    if not fine:
        small = {"budget": 500}
        found["evaluation"] = partial(way.explain, budget=1100, evaluate=True)
        if name not in ("url", "gate"):
            found["sanity check"] = partial(way.explain, **small, sanity_check=True)
        found["audit"] = partial(way.audit, **small)
        if hasattr(way, "register"):
            found["registration"] = way.register
    return found


def measure(work, way, bare):
    """Seconds, the floor and the peak memory."""
    way.peak_mib()
    runs = []
    while len(runs) < 7 and sum(seconds for seconds, _ in runs) < SECONDS_A_CELL:
        seconds, calls = timed(work)
        sample = min(calls, MOST_FLOOR_CALLS)
        runs.append((seconds, calls and bare.seconds(sample) * calls / sample))
    return *map(median, zip(*runs, strict=True)), way.peak_mib()


def table(inputs=INPUTS, interfaces=INTERFACES, wanted=None):
    """In Markdown. A cell has the time, its ratio to bare inference, and the peak memory."""
    for label in inputs:
        given, rows = INPUTS[label](), {}
        bare = Bare.best(given.onnx, given.shape)
        for name in interfaces:
            with TemporaryDirectory() as folder, opened(name, given, Path(folder)) as way:
                way.explain(budget=300)
                for feature, work in features(given, name, way).items():
                    if not wanted or feature in wanted:
                        seconds, floor, peak = measure(work, way, bare)
                        ratio = f", {seconds / floor:.2f} × bare" if floor else ""
                        cell = f"{seconds:.3g} s{ratio}, {peak:.0f} MiB"
                        rows.setdefault(feature, {})[name] = cell
        print(f"\n| {label} | {' | '.join(interfaces)} |\n|{'---|' * (1 + len(interfaces))}")
        for feature, cells in rows.items():
            print(
                f"| {feature} | {' | '.join(cells.get(name, '') for name in interfaces)} |",
                flush=True,
            )
