"""The bounded cache of loaded models."""

from collections import OrderedDict
from collections.abc import Callable

from saliq.measurement.sources import Source


class ModelCache:
    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._models: OrderedDict[str, Source] = OrderedDict()

    def get(self, revision: str, load: Callable[[], Source]) -> Source:
        if revision not in self._models:
            if len(self._models) == self._capacity:
                self._models.popitem(last=False)  # First, so that both never fill the GPU at once.
            self._models[revision] = load()
        self._models.move_to_end(revision)
        return self._models[revision]
