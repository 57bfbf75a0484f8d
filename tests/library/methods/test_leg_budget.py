import pytest

from saliq.methods.leg.budget import DEPTHS, complete, schedule
from saliq.perturbations.grids import Canvas
from saliq_schemas.errors import SaliqError
from saliq_schemas.plans import Plan

SQUARE = Canvas(3, 224, 224)


def planned(canvas=SQUARE, budget=None, **options):
    plan = Plan(budget=budget, options=options)
    run = schedule(complete(plan, canvas), canvas)
    assert complete(complete(plan, canvas), canvas) == complete(plan, canvas)
    return run


def test_the_default_is_every_depth_within_3000_calls():
    assert planned().probes == len(DEPTHS)
    assert 2500 < planned().calls <= 3000


def test_a_small_budget_drops_depths_before_cells():
    assert (planned(budget=1100).grid, planned(budget=1100).probes) == (planned().grid, 1)
    assert planned(budget=150).grid == (7, 7)


def test_a_large_budget_buys_frames_and_keeps_the_grid():
    run = planned(budget=20_000, basis="pixel")
    assert (run.grid, run.draws, run.checks) == ((28, 28), 4 * 784, 64)


def test_the_grid_is_shaped_like_the_input():
    assert planned(Canvas(3, 100, 400), 6000, basis="pixel").grid == (14, 56)
    assert planned(Canvas(1, 5, 3)).grid == (5, 3)


def test_the_papers_recipe_takes_2000_draws_a_channel():
    run = planned(budget=6001, basis="pixel", design="iid", grid=(28, 28))
    assert (run.draws, run.calls) == (2000, 6001)


def test_the_refusal_names_the_budget_that_works():
    with pytest.raises(SaliqError, match="needs 4801 model calls"):
        planned(budget=4800, basis="pixel", grid=(28, 28))
    assert planned(budget=4801, basis="pixel", grid=(28, 28)).checks == 16
