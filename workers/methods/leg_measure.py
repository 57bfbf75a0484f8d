"""LEG's measuring half: stream perturbations z through the model into b = (1/n) Σ y·z.

With the orthogonal design y = (f(centre + z) − f(centre − z)) / 2. With the paper's independent
draws y = f(centre + z) − f(centre).
"""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from schemas.plans import Plan
from workers.methods import designs
from workers.methods.bases import Probe, mask_probes, pixel_probes
from workers.methods.interface import Aggregate, Canvas, Floats, Objective, Pixels, State
from workers.methods.leg_budget import Schedule, schedule

CHUNK_DRAWS = 64
FRAME, IID, CHECK = range(3)


@dataclass(frozen=True)
class Chunk:
    """Draws that share a generator. Chunks are summed in a fixed order, whatever the batch size."""

    probe: int
    frame: int | None
    """None for the check pairs."""
    rows: range

    def draw(self, run: Schedule, seed: int) -> Floats:
        if self.frame is None:
            rng = designs.generator(seed, CHECK, self.probe)
            white = designs.fresh_rows(rng, run.cells, len(self.rows))
        elif run.mirrored:
            rng = designs.generator(seed, FRAME, self.probe, self.frame)
            white = designs.frame_rows(rng, run.cells, self.rows)
        else:
            rng = designs.generator(seed, IID, self.probe, self.rows.start)
            white = rng.standard_normal((len(self.rows), run.cells))
        return run.covariance.colour(white)


def margin(run: Schedule, canvas: Canvas) -> float:
    """How far x₀ is pulled in from black and white, so that an 8-bit input seldom clips a pair.

    A cell's standard deviation is at most 2σ, so on pure white one pair in eight still touches the
    limit. A wider margin moves x₀ so far that the map changes more than it does by that clipping.
    """
    return min(0.5, 3 * run.sigma) if canvas.eight_bit and not run.mask else 0.0


def measure(f: Objective, image: Pixels, plan: Plan, canvas: Canvas, state: State) -> Aggregate:
    run = schedule(plan, canvas)
    if run.mask:
        probes = mask_probes(image, run.depths, run.cells)
    else:
        probes = pixel_probes(image, margin(run, canvas))
    if "chunks" not in state:
        centres = np.full(run.probes, f.original)
        if run.mask and not run.mirrored:
            centres = np.concatenate(list(f.stream(p.centre[None].copy for p in probes)))
        state.update(
            chunks=np.array(0),
            centres=centres,
            sum_yz=np.zeros((run.probes, *run.grid)),
            sum_yy=np.zeros(run.probes),
            check_y=np.zeros((run.probes, run.checks)),
        )
    for chunk, z, y in _responses(f, probes, run, plan.seed, skip=int(state["chunks"])):
        if not run.mirrored:
            y = y - state["centres"][chunk.probe]
        if chunk.frame is None:
            state["check_y"][chunk.probe] = y
        else:
            state["sum_yz"][chunk.probe] += np.einsum("n,nij->ij", y, z)
            state["sum_yy"][chunk.probe] += y @ y
        state["chunks"] += 1
    return _aggregate(run, plan.seed, state)


def _chunks(run: Schedule) -> Iterator[Chunk]:
    length = run.cells if run.mirrored else run.draws
    for probe in range(run.probes):
        for frame in range(run.draws // length):
            for start in range(0, length, CHUNK_DRAWS):
                yield Chunk(probe, frame, range(start, min(start + CHUNK_DRAWS, length)))
        if run.checks:
            yield Chunk(probe, None, range(run.checks))


def _responses(
    f: Objective, probes: list[Probe], run: Schedule, seed: int, skip: int
) -> Iterator[tuple[Chunk, Floats, Floats]]:
    """Each chunk with its z and y. One stream runs through all chunks, so the model never idles."""
    step = max(1, f.batch_size // 2) if run.mirrored else f.batch_size
    under_way: deque[tuple[Chunk, Floats]] = deque()

    def batches() -> Iterator[Callable[[], Pixels]]:
        for chunk in list(_chunks(run))[skip:]:
            z = chunk.draw(run, seed)
            under_way.append((chunk, z))
            for start in range(0, len(z), step):
                part = z[start : start + step]
                yield partial(probes[chunk.probe].compose, part, mirrored=run.mirrored)

    y: list[float] = []
    for scores in f.stream(batches()):
        half = len(scores) // 2
        y.extend((scores[:half] - scores[half:]) / 2 if run.mirrored else scores)
        if len(y) == len(under_way[0][1]):
            yield *under_way.popleft(), np.array(y)
            y.clear()


def _aggregate(run: Schedule, seed: int, state: State) -> Aggregate:
    statistic, power = state["sum_yz"] / run.draws, state["sum_yy"] / run.draws
    leg = run.covariance.solve(statistic)
    if run.mirrored:
        checks = (Chunk(probe, None, range(run.checks)) for probe in range(run.probes))
        fits = [np.einsum("nij,ij->n", c.draw(run, seed), leg[c.probe]) for c in checks]
        frames = run.draws // run.cells
        # A fresh pair's residual also holds the fit's own error, 1/F of the noise.
        noise = np.mean((state["check_y"] - fits) ** 2, axis=1) * frames / (frames + 1)
        unexplained = noise.sum()
    else:
        noise = power
        # bᵀΣ⁻¹b overstates the linear part's variance by p/n times E[y²].
        unexplained = power.sum() * (1 + run.cells / run.draws) - np.sum(statistic * leg)
    r_squared = float(np.clip(1 - unexplained / power.sum(), 0, 1)) if power.any() else None
    if run.mask:
        return Aggregate(
            statistic.mean(axis=0)[None], run.draws * run.probes, noise.mean()[None], r_squared
        )
    return Aggregate(statistic, run.draws, noise, r_squared)
