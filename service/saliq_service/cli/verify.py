"""`saliq verify`"""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated
from zipfile import is_zipfile

from typer import Argument, Context, Option

from saliq_service.cli.arguments import Spec, json_argument


def verify(
    context: Context,
    record: Annotated[
        Path, Argument(exists=True, dir_okay=False, help="A record, a bundle or a manifest.")
    ],
    key: Annotated[Path, Option(exists=True, dir_okay=False, help="The public key, in PEM.")],
    files: Annotated[
        list[Path] | None, Argument(exists=True, dir_okay=False, help="The image, results, model.")
    ] = None,
    replay: Annotated[bool, Option("--replay", help="Make the map again, and compare.")] = False,
    model: Annotated[
        str | None, Option(help="An ONNX file or folder; for a replay, a URL.")
    ] = None,
    spec: Spec = "{}",
    tolerance: Annotated[float, Option(min=0, help="As a share of the largest value.")] = 1e-3,
) -> None:
    """Check a record's signature and files, offline. The exit status is 0 only if all is well."""
    from saliq.records import signing, verification
    from saliq_schemas.endpoints import is_url
    from saliq_schemas.models import ModelSpec
    from saliq_schemas.records import AUDIT, Provenance

    scratch = context.with_resource(TemporaryDirectory(prefix="saliq-"))
    signed, bundled, graph = verification.read_record(record, Path(scratch))
    statement = signing.verify(signed, key.read_bytes())
    given = [*bundled.items(), *((path.name, path) for path in files or [])]
    known = {verification.identify(statement, *file): file[1] for file in given}
    if model and not (replay and is_url(model)):
        from saliq.models.opening import locate

        graph = locate(model, ModelSpec(file=statement.predicate.get("spec", {}).get("file"))).graph
    if graph:
        verification.require_model(statement, graph)
        known[verification.MODEL] = graph
    if is_zipfile(record):
        verification.whole_bundle(statement, known)
    if statement.predicate_type == AUDIT:
        if replay:
            raise signing.unverified("A manifest cannot be replayed. Replay its records.")
        count = sum(1 for _ in verification.audit_files(statement, record.parent, key.read_bytes()))
        print(f"The signature is good, and the audit's {count} files are unchanged.")
        return
    lines = [f"The signature is good. Files checked: {', '.join(known) or 'none'}."]
    facts = Provenance(**statement.predicate)
    lines.append(f"Model: {facts.model.name}. {facts.model.basis}")
    if replay:
        from saliq.records.replay import replay as again

        difference = again(facts, known, model, ModelSpec(**json_argument(spec, "--spec")))
        outcome = f"The replay differs by {difference:.2g}; the tolerance is {tolerance:g}."
        if not difference <= tolerance:
            raise signing.unverified(outcome)
        lines.append(outcome)
    print(*lines, sep="\n")
