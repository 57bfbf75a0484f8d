"""`saliq gate`: one process, no Redis."""

from contextlib import ExitStack, closing

from saliq.models.opening import open_source
from saliq_schemas.models import ModelSpec
from saliq_service import http_server
from saliq_service.gate.app import create_gate_app
from saliq_service.gate.ledger import Ledger
from saliq_service.gate.measurements import Measurements
from saliq_service.gate.policy import Policy
from saliq_service.gate.releases import Releaser, another_gate


def serve(
    model: str, spec: ModelSpec, policy: Policy, ledger: Ledger, host: str, port: int, quota: int
) -> None:
    if spec.protocol == "gate":
        raise another_gate()
    with ExitStack() as stack:
        listener = stack.enter_context(http_server.listen(host, port))
        source = stack.enter_context(open_source(model, spec))
        releaser = Releaser(source, policy, ledger)
        measurements = stack.enter_context(closing(Measurements(releaser)))
        app = create_gate_app(releaser, measurements)
        print(f"The gate is at {http_server.address(listener)}", flush=True)
        if not ledger.all_keys():
            print(f"Its first key, shown only now: {ledger.add_key('first', quota)}", flush=True)
        if source.spec.reading and source.spec.reading.assumption:
            print(source.spec.reading.assumption, flush=True)
        http_server.run(app, listener)
