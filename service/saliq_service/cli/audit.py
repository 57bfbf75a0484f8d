"""`saliq audit`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Context, Exit, Option

from saliq_service.cli import arguments as a

BLOCKED = 3
OUTCOMES = {
    True: "The audit passes.",
    False: "The audit does not pass.",
    None: "No limit was set, so there is no verdict.",
}


def audit(
    context: Context,
    folder: Annotated[Path, Argument(exists=True, file_okay=False)],
    model: Annotated[str, Option(help=a.MODEL_HELP)],
    spec: a.Spec = "{}",
    preprocess: a.Preprocess = None,
    labels: a.Labels = None,
    method: a.Method = "leg-tv",
    target: a.Target = None,
    contrast: a.Contrast = None,
    budget: a.Budget = None,
    seed: int = 0,
    range: a.Range = None,
    options: a.Options = "{}",
    evaluate: a.Evaluate = False,
    sanity_check: a.SanityCheck = False,
    boxes: Annotated[
        Path | None, Option(exists=True, dir_okay=False, help="CSV: file, x, y, width, height.")
    ] = None,
    masks: Annotated[
        Path | None, Option(exists=True, file_okay=False, help="Masks, named like the images.")
    ] = None,
    max_outside: Annotated[
        float | None, Option(help="More saliency outside, or no region, is doubtful.")
    ] = None,
    max_doubtful: Annotated[
        float | None, Option(help="A share of the images. Default: 0 once any limit is set.")
    ] = None,
    max_failed: Annotated[
        float | None, Option(help="The share left unexplained. Default: 0 once any limit is set.")
    ] = None,
    out: Annotated[Path | None, Option(help="The folder to write. Default: FOLDER-audit.")] = None,
    server: a.Server = None,
) -> None:
    """Explain a folder of images, or go on with that. The exit status is 3 past a threshold."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    from saliq.audits import inputs
    from saliq.audits.output import Output
    from saliq.records import signing
    from saliq_schemas.audits import AuditRequest, Thresholds, Verdict
    from saliq_schemas.models import ModelSpec

    if max_outside is not None and not (boxes or masks):
        raise BadParameter("--max-outside needs --boxes or --masks.")
    limits = Thresholds(max_outside=max_outside, max_doubtful=max_doubtful, max_failed=max_failed)
    model_spec = ModelSpec.model_validate(a.spec_argument(spec, preprocess, labels))
    request = AuditRequest(model=model, **a.request_fields(context))
    output = Output(out or Path(f"{folder.resolve().name}-audit"))
    left_out: list[Path] = []
    cases = inputs.cases(folder, output.path, boxes, masks, left_out.append)
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Auditing", total=len(cases))
        if server:
            from saliq.audits import served

            if model_spec.model_fields_set or "://" in model:
                raise BadParameter("With --server, name a model that `saliq models` lists.")
            served.run(cases, request, server, limits, output, lambda: bar.advance(task))
        else:
            from saliq.audits import here

            here.run(cases, request, model_spec, limits, output, lambda: bar.advance(task))
    verdict = Verdict(**signing.read((output.path / "manifest").read_bytes()).predicate)
    found = f"{verdict.doubtful} doubtful, {verdict.failed} not explained"
    print(f"{verdict.audit.images} images: {found}")
    if left_out:
        print(f"Left out as hidden, or as tables, text or models: {len(left_out)}")
    print(OUTCOMES[verdict.passed])
    print(output.path / "report.html")
    raise Exit(BLOCKED if verdict.passed is False else 0)
