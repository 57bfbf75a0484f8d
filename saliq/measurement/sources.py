"""Where a measurement comes from: a model here, a prediction URL, or a gate."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

from saliq import planning
from saliq.measurement.gate_client import GateClient
from saliq.measurement.journal import Journal
from saliq.measurement.measure import Measurement, Monitor, measure
from saliq.measurement.top_k import measure_top_k
from saliq.methods.interface import Pixels
from saliq.models.interface import BlackBox
from saliq.models.probing import PROBES
from saliq.models.remote import discovery
from saliq.models.remote.boxes import TensorBox
from saliq.models.remote.caller import Caller
from saliq.models.remote.protocols import with_protocol
from saliq.models.remote.rate_limit import RateLimit
from saliq.models.remote.transport import Transport
from saliq.planning import AnyPlan
from saliq_schemas.endpoints import Endpoint
from saliq_schemas.models import FullSpec, ModelSpec
from saliq_schemas.plans import Plan


class Weights(NamedTuple):
    graph: Callable[[], AbstractContextManager[Path]]
    load: Callable[[Path], BlackBox]


@dataclass(frozen=True)
class Source:
    spec: FullSpec
    measure: Callable[[Pixels, Plan, Journal, Monitor], Measurement]
    probe_calls: int = 0
    """Calls that opening it cost an endpoint. They come out of the budget."""
    device: str | None = None
    """Where a model on this machine runs."""
    sha256: str | None = None
    weights: Weights | None = None
    url: str | None = None
    """Without its credentials."""

    def complete(self, plan: AnyPlan) -> tuple[AnyPlan, Plan]:
        """The request with its defaults filled in, and the plan for what is left of its budget."""
        return planning.budgeted(plan, self.spec, self.probe_calls)


def direct(
    box: BlackBox, spec: FullSpec, sha256: str | None = None, weights: Weights | None = None
) -> Source:
    return Source(spec, partial(measure, box, spec), 0, box.device, sha256, weights)


@contextmanager
def remote(
    endpoint: Endpoint, spec: ModelSpec, rate_limit: RateLimit | None = None
) -> Iterator[Source]:
    """Connect to a URL. Unless the spec is already full, find out the rest first."""
    spec = with_protocol(spec, endpoint.url)
    with closing(Transport(endpoint, spec, rate_limit)) as transport:
        if spec.protocol == "gate":
            gate = GateClient(transport)
            full = spec if isinstance(spec, FullSpec) else gate.describe(spec, discovery.ATTEMPTS)
            yield Source(full, partial(gate.measure, full), url=endpoint.public_url)
            return
        full = spec if isinstance(spec, FullSpec) else discovery.discover(transport, spec)
        caller, probe_calls = Caller(transport, full), 0 if full is spec else len(PROBES)
        run = (
            partial(measure_top_k, caller, full)
            if spec.protocol == "image"
            else partial(measure, TensorBox(caller, full), full)
        )
        yield Source(full, run, probe_calls, url=endpoint.public_url)
