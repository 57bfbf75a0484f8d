"""Where a measurement comes from: a model here, a prediction URL, or a gate."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Protocol

from saliq import planning
from saliq.arrays import Pixels
from saliq.measurement.batcher import Batcher
from saliq.measurement.journal import Journal
from saliq.measurement.leads import Leads, leads
from saliq.measurement.measure import Measurement, Monitor, bind_target, measure
from saliq.measurement.objective import Previewer
from saliq.models.interface import BlackBox
from saliq.models.probing import PROBES
from saliq.models.remote.rate_limit import RateLimit
from saliq.planning import AnyPlan
from saliq.targets.interface import Target
from saliq_schemas.endpoints import Endpoint
from saliq_schemas.explanations import Precision
from saliq_schemas.models import FullSpec, Model, ModelSpec
from saliq_schemas.plans import Plan
from saliq_schemas.records import ModelIdentity

CLAIMED = "saliq only called an endpoint. Which model answered is that endpoint's claim."


class Measure(Protocol):
    def __call__(
        self,
        image: Pixels,
        plan: Plan,
        journal: Journal,
        monitor: Monitor,
        previewer: Previewer | None = None,
        *,
        compare_to: Pixels | None = None,
    ) -> Measurement:
        """Run a complete plan."""


@dataclass(frozen=True)
class Source:
    """A model that is ready to measure, with what a record says about it."""

    spec: FullSpec
    measure: Measure
    probe_calls: int = 0
    """Opening it took this many calls that are to come out of the budget."""
    device: str | None = None
    """A model on this machine runs on this device."""
    precision: Precision | None = None
    """A GPU computes in this arithmetic, which is coarser than the model's own."""
    exact: "Source | None" = None
    """This is the same model without the speed-up of `precision.sped_up`."""
    url: str | None = None
    """This is an endpoint's URL, without its credentials."""
    registered: Model | None = None
    """This is the version of a service's model that it stands for."""
    basis: str = CLAIMED
    """This sentence says how far the model's identity is known."""
    sha256: str | None = None
    """This is the digest of the ONNX files that run."""
    data_files: list[str] = field(default_factory=list)
    """These are the ONNX files that hold external weights."""
    weights_sha256: str | None = None
    """This is the digest of weights that did not come as an ONNX file."""
    scrambled: Callable[[int, int], Iterator[tuple[int, "Source"]]] | None = None
    """For the sanity check, it gives copies of the model with more and more layers shuffled.

    It takes the number of stages and a seed.
    """
    bind_target: Callable[[Pixels, Plan, Journal, Pixels | None], Target] | None = None
    """It makes a measurement's first model calls alone, and `measure` goes on from that journal.

    A gate has none, because it keeps the original image's scores to itself.
    """
    leads: Leads | None = None
    """It gives a classifier's answers for whole images. A gate has none, for the same reason."""

    def identity(self, name: str) -> ModelIdentity:
        """`name` is what the request calls the model."""
        model = self.registered
        return ModelIdentity(
            name=(self.url or model.id) if model else name,
            id=model.id if model else None,
            version=model.version if model else None,
            sha256=self.sha256,
            weights_sha256=self.weights_sha256,
            basis=self.basis,
        )

    def complete(self, plan: AnyPlan, image: Pixels | None = None) -> tuple[AnyPlan, Plan]:
        """Return the request with its defaults, and the plan for what is left of its budget."""
        return planning.budgeted(plan, self.spec, self.probe_calls, image)


def direct(box: BlackBox, spec: FullSpec, precision: Precision | None = None) -> Source:
    """Return the source that measures by calling this box."""
    batcher = Batcher(box)
    return Source(
        spec,
        partial(measure, box, spec, batcher=batcher, precision=precision),
        precision=precision,
        device=box.device,
        bind_target=partial(bind_target, box, spec),
        leads=partial(leads, batcher, spec) if spec.classifies else None,
    )


@contextmanager
def remote(
    endpoint: Endpoint,
    spec: ModelSpec,
    rate_limit: RateLimit | None = None,
    *,
    patient: bool = True,
    latest: Callable[[], Endpoint] | None = None,
) -> Iterator[Source]:
    """Connect to a URL. Unless the spec is already full, find out the rest first.

    If `patient`, an endpoint that answers 503 gets the time to wake up. After a refusal,
    `latest` is asked for newer credentials.
    """
    # These bring in the HTTP client, which is slow to import and which only a URL needs.
    from saliq.measurement.gate_client import GateClient
    from saliq.measurement.top_k import bind_top_k, listed_leads, measure_top_k
    from saliq.models.remote import discovery
    from saliq.models.remote.boxes import TensorBox
    from saliq.models.remote.caller import Caller
    from saliq.models.remote.protocols import with_protocol
    from saliq.models.remote.transport import Transport

    spec = with_protocol(spec, endpoint.url)
    with closing(
        Transport(endpoint, spec, rate_limit, patient=patient, latest=latest)
    ) as transport:
        if spec.protocol == "gate":
            gate = GateClient(transport)
            full = spec if isinstance(spec, FullSpec) else gate.describe(spec, discovery.ATTEMPTS)
            yield Source(full, partial(gate.measure, full), url=endpoint.public_url)
            return
        if isinstance(spec, FullSpec):
            full, probe_calls = spec, 0
        else:
            full, probe_calls = discovery.discover(transport, spec), len(PROBES)
        caller = Caller(transport, full)
        if spec.protocol == "image":

            def bind(image: Pixels, plan: Plan, journal: Journal, _: object) -> Target:
                return bind_top_k(caller, full, image, plan, journal)

            source = Source(
                full,
                partial(measure_top_k, caller, full),
                bind_target=bind,
                leads=partial(listed_leads, caller, full),
            )
        else:
            source = direct(TensorBox(caller, full), full)
        yield replace(source, probe_calls=probe_calls, url=endpoint.public_url)
