"""The half of an explanation that calls the model."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from schemas.explanations import Prediction
from schemas.models import FullSpec
from schemas.plans import Plan
from workers.blackbox.interface import BlackBox
from workers.methods import METHODS
from workers.methods.interface import Aggregate, Floats, Pixels, State
from workers.planning import canvas_of, named_classes

TOP_CLASSES = 5

Monitor = Callable[[float], None]
"""Told the share of the calls made, between batches. It stops the work by raising."""


@dataclass(frozen=True)
class Measurement:
    aggregate: Aggregate
    target: Prediction
    contrast: Prediction | None
    top: list[Prediction] | None
    calls: int
    device: str | None


def measure(
    box: BlackBox, spec: FullSpec, image: Pixels, plan: Plan, state: State, monitor: Monitor
) -> Measurement:
    """Run a complete plan. `state` starts empty, or as it stood during an earlier `monitor`."""
    method, canvas = METHODS[plan.method], canvas_of(spec)
    if "original" not in state:
        state["original"] = box(image[None].copy())[0]
    scores = state["original"]
    ranking = np.argsort(-scores, kind="stable")
    classes = [c for c in named_classes(plan, spec, top=int(ranking[0])) if c is not None]
    total = method.calls(plan, canvas)

    def read(log_odds: Floats) -> Floats:
        chosen = log_odds[:, classes]
        chosen = expit(chosen) if plan.options.score == "probability" else chosen
        return np.asarray(chosen[:, 0] - chosen[:, 1:].sum(axis=1))

    def count(calls: int) -> None:
        state["calls"] = state.get("calls", np.array(1)) + calls
        monitor(min(1.0, int(state["calls"]) / total))

    def predict(index: int) -> Prediction:
        label = spec.labels[index] if spec.labels else None
        return Prediction(index=index, label=label, probability=expit(scores[index]))

    objective = _Objective(box, read, count, original=read(scores[None])[0])
    return Measurement(
        aggregate=method.measure(objective, image, plan, canvas, state),
        target=predict(classes[0]),
        contrast=predict(classes[1]) if classes[1:] else None,
        top=[predict(int(index)) for index in ranking[:TOP_CLASSES]],
        calls=int(state["calls"]),
        device=box.device,
    )


@dataclass(frozen=True)
class _Objective:
    box: BlackBox
    read: Callable[[Floats], Floats]
    count: Callable[[int], None]
    original: float

    @property
    def batch_size(self) -> int:
        return self.box.batch_size

    def stream(self, batches: Iterable[Callable[[], Pixels]]) -> Iterator[Floats]:
        """Each thread composes its own batch, so only one batch a thread is ever in memory."""
        pool = ThreadPoolExecutor(self.box.concurrency)
        waiting: deque[Future[Floats]] = deque()

        def oldest() -> Floats:
            while not wait([waiting[0]], timeout=0.25).done:
                self.count(0)
            scores = waiting.popleft().result()
            self.count(len(scores))
            return scores

        try:
            for compose in batches:
                waiting.append(pool.submit(self._score, compose))
                if len(waiting) > 4 * self.box.concurrency:
                    yield oldest()
            while waiting:
                yield oldest()
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def _score(self, compose: Callable[[], Pixels]) -> Floats:
        return self.read(self.box(compose()))
