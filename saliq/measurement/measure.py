"""Running a plan on a black box: bind the target, score the method's trials, and check them."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from saliq import planning
from saliq.arrays import Floats, Pixels
from saliq.checks import faithfulness
from saliq.measurement import saturation
from saliq.measurement.batcher import Batcher
from saliq.measurement.journal import Journal
from saliq.measurement.objective import BoxObjective, Previewer
from saliq.measurement.repeats import require_repeat
from saliq.methods.interface import Aggregate, Saliency
from saliq.methods.table import METHODS
from saliq.models.interface import BlackBox, Wanted
from saliq.perturbations.trials import unchanged
from saliq.targets.interface import Question, Target
from saliq.targets.table import task_of
from saliq_schemas.evaluations import Evaluation
from saliq_schemas.explanations import Precision, Prediction
from saliq_schemas.models import FullSpec
from saliq_schemas.plans import Plan
from saliq_schemas.tasks import Answer

Monitor = Callable[[float], None]
"""It is told the share of the calls made, between batches, and stops the work by raising."""


@dataclass(frozen=True)
class Measurement:
    aggregate: Aggregate
    target: Prediction
    contrast: Prediction | None
    top: list[Prediction] | None
    device: str | None
    evaluate: Callable[[Saliency], Evaluation | None]
    """It judges the map that was estimated from the aggregate, if the plan asks for that."""
    calls: Callable[[], int]
    """It counts the images whose scores have been used, so it goes up with `evaluate`."""
    answer: Answer = field(default_factory=Answer)
    """Its boxes are in the pixels of the model's input."""
    precision: Precision | None = None
    gate_secret_id: str | None = None
    notes: list[str] = field(default_factory=list)
    """These sentences tell the result's reader how the scores were obtained."""
    saturated: float = 0.0
    """The target's probability was seen to be rounded to 0 or 1 in this share of the calls."""


def bind_target(
    box: BlackBox,
    spec: FullSpec,
    image: Pixels,
    plan: Plan,
    journal: Journal,
    compare_to: Pixels | None = None,
) -> Target:
    """Score the original image, unless the journal has it, and bind the plan's target to that."""

    def score(pixels: Pixels, wanted: Wanted) -> Floats:
        return np.asarray(box(box.space.place(pixels[None]), wanted)[0])

    return _bound(score, Question(image, plan, spec, compare_to), journal)


def _bound(
    score: Callable[[Pixels, Wanted], Floats], question: Question, journal: Journal
) -> Target:
    def ask(name: str, pixels: Pixels, wanted: Wanted) -> Floats:
        if name not in journal:
            journal[name] = score(pixels, wanted)
        return journal[name]

    return task_of(question.spec).bind(ask, question)


def measure(
    box: BlackBox,
    spec: FullSpec,
    image: Pixels,
    plan: Plan,
    journal: Journal,
    monitor: Monitor,
    previewer: Previewer | None = None,
    *,
    compare_to: Pixels | None = None,
    batcher: Batcher | None = None,
    precision: Precision | None = None,
) -> Measurement:
    """Run a complete plan. `journal` starts empty, or as it stood during an earlier `monitor`.

    The plan's box is in the pixels of `image`, and `compare_to` is framed as that is.
    Explanations that run at the same time share the box by passing the same `batcher`.
    """
    batcher = batcher or Batcher(box)

    def score(pixels: Pixels, wanted: Wanted, done: float = 0) -> Floats:
        return np.asarray(batcher.score(unchanged(pixels), lambda: monitor(done), wanted)[0])

    target = _bound(score, Question(image, plan, spec, compare_to), journal)
    share, canvas = planning.method_share(plan), planning.canvas_of(spec, image)
    total = planning.calls(plan, spec)
    f = BoxObjective(batcher, target, journal, lambda calls: monitor(calls / total), previewer)
    f.calls += task_of(spec).further_calls(plan)
    if journal.behind_gate:  # A method follows the prediction only if the original image leads.
        f.original = replace(f.original, lead=np.zeros(1))
        f.focus = None  # A gate sends no cells, so they have to follow from the image alone.
    with f:
        aggregate = METHODS[plan.method].measure(f, image, share, canvas)
    journal.stop_sharing()
    seen = np.concatenate(f.strengths)
    saturated = saturation.share_of(seen, plan, spec)
    notes = saturation.check(saturated, aggregate, spec) + target.notes()
    if spec.reading and spec.reading.assumption:
        notes.append(spec.reading.assumption)

    def score_again() -> Floats:
        done = min(1, f.calls / total)
        f.calls += 1
        return target.watched(lambda wanted: score(image, wanted, done))

    def finish() -> None:
        require_repeat(target.watched(), score_again, spec, float(seen.std()))
        monitor(1)

    def evaluate(made: Saliency) -> Evaluation | None:
        if not plan.evaluate:
            return None
        with f:
            judged = faithfulness.evaluate(f, image, made, spec.task)
        finish()
        return judged

    if not plan.evaluate:
        finish()
    return Measurement(
        aggregate=aggregate,
        target=target.prediction(),
        contrast=target.contrast(),
        top=target.top(),
        answer=target.answer(),
        device=box.device,
        precision=precision,
        evaluate=evaluate,
        calls=lambda: f.calls,
        notes=notes,
        saturated=saturated,
    )
