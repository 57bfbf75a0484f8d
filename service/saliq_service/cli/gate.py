"""`saliq gate`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, BadParameter, Context, Option, Typer

from saliq_service.cli.arguments import MODEL_HELP, Host, Labels, Preprocess, Spec, spec_argument

if TYPE_CHECKING:
    from saliq_service.gate.ledger import Ledger

app = Typer(invoke_without_command=True)
keys = Typer(help="Manage the gate's keys. A running gate follows at once.", no_args_is_help=True)
app.add_typer(keys, name="keys")

QUOTA = 1000
Quota = Annotated[int, Option(min=0, help="How many explanations the key may ask for, in all.")]
StateDir = Annotated[
    Path | None,
    Option(
        envvar="SALIQ_GATE_STATE_DIR",
        help="Where the gate keeps its secret, keys and log. Default: the user's data folder.",
    ),
]


def _opens(flag: str, help: str) -> Any:
    return Option(
        flag,
        help=help,
        rich_help_panel="What else callers may have. Each helps them to infer probabilities",
    )


def _ledger(context: Context, state_dir: Path | None) -> "Ledger":
    """The flag may stand before or after the subcommand."""
    from platformdirs import user_data_path

    from saliq_service.gate.ledger import Ledger

    return Ledger(state_dir or context.obj or user_data_path("saliq-gate"))


@app.callback()
def gate(
    context: Context,
    model: Annotated[str | None, Option(help=MODEL_HELP)] = None,
    spec: Spec = "{}",
    preprocess: Preprocess = None,
    labels: Labels = None,
    state_dir: StateDir = None,
    host: Host = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="0 picks a free one.")] = 8100,
    quota: Annotated[
        int, Option(min=0, help="The explanations that the first key may have.")
    ] = QUOTA,
    min_budget: Annotated[int, Option(help="The fewest model calls for a map.")] = 200,
    max_budget: Annotated[int, Option(help="The most model calls for a map.")] = 50_000,
    min_cells: Annotated[int, Option(help="The fewest cells that a map's grid may have.")] = 16,
    min_sigma: Annotated[float, Option(help="The smallest options.sigma for leg.")] = 0.002,
    max_sigma: Annotated[float, Option(help="The largest options.sigma for leg.")] = 0.5,
    method: Annotated[list[str] | None, Option(help="Allow only this method. Repeatable.")] = None,
    release_scale: Annotated[
        bool,
        _opens(
            "--release-scale",
            "Release maps in the scores' own units, and allow meaningful-perturbation. Slopes "
            "along a path of images then add up to the log-odds, and so give the probability.",
        ),
    ] = False,
    release_probability_maps: Annotated[
        bool,
        _opens(
            "--release-probability-maps",
            "Allow options.score: probability. Beside a map of the log-odds, such a map tells of "
            "the probability. With --release-scale, one request gives it almost exactly.",
        ),
    ] = False,
    release_other_classes: Annotated[
        bool,
        _opens(
            "--release-other-classes",
            "Allow a target that is not the predicted class. The maps of one image for several "
            "classes tell the likeliest ones, and with --release-scale their probabilities.",
        ),
    ] = False,
    release_contrasts: Annotated[
        bool,
        _opens(
            "--release-contrasts",
            "Allow a contrast. The map with one and the map without it differ by the other "
            "class's map, so this gives away all that --release-other-classes does.",
        ),
    ] = False,
    release_prediction: Annotated[
        bool,
        _opens(
            "--release-prediction",
            "Release the top five classes of any image, with their exact probabilities. For "
            "another task, release its value, similarity, scores or regions.",
        ),
    ] = False,
    release_evaluation: Annotated[
        bool,
        _opens(
            "--release-evaluation",
            "Allow evaluate. Deletion and insertion are means of the probability over altered "
            "copies of an image, and give the probability itself for one that they hardly alter.",
        ),
    ] = False,
) -> None:
    """Let others explain a private model without seeing its weights or its scores.

    Run this beside the model. By default a caller gets the predicted class and the shape of its
    map, but no probability. Each caller needs a key, and the first one is printed at the first
    start.
    """
    context.obj = state_dir
    if context.invoked_subcommand:
        return
    if model is None:
        raise BadParameter("Name the model with --model.")
    from saliq_schemas.models import ModelSpec
    from saliq_service.gate import server
    from saliq_service.gate.policy import Disclosure, Policy

    disclosure = Disclosure(
        scale=release_scale,
        probability_maps=release_probability_maps,
        other_classes=release_other_classes,
        contrasts=release_contrasts,
        prediction=release_prediction,
        evaluation=release_evaluation,
    )
    policy = Policy(
        min_budget, max_budget, min_cells, min_sigma, max_sigma, method or [], disclosure
    )
    model_spec = ModelSpec.model_validate(spec_argument(spec, preprocess, labels))
    server.serve(model, model_spec, policy, _ledger(context, state_dir), host, port, quota)


@app.command()
def log(context: Context, state_dir: StateDir = None) -> None:
    """Print everything that the gate has sent to its callers, as JSON Lines."""
    for line in _ledger(context, state_dir).log():
        print(line)


@keys.command()
def add(context: Context, name: str, quota: Quota = QUOTA, state_dir: StateDir = None) -> None:
    """Make a key, and print it once."""
    print(_ledger(context, state_dir).add_key(name, quota))


@keys.command("list")
def list_keys(context: Context, state_dir: StateDir = None) -> None:
    """List the keys, with how much of its quota each has used."""
    for name, used, quota, revoked in _ledger(context, state_dir).all_keys():
        print(name, f"{used} of {quota}", "revoked" if revoked else "active", sep="\t")


@keys.command("quota")
def set_quota(
    context: Context, name: str, quota: Annotated[int, Argument(min=0)], state_dir: StateDir = None
) -> None:
    """Change how many explanations a key may ask for, in all."""
    _ledger(context, state_dir).set_quota(name, quota)


@keys.command()
def revoke(context: Context, name: str, state_dir: StateDir = None) -> None:
    """Stop a key from working."""
    _ledger(context, state_dir).revoke(name)
