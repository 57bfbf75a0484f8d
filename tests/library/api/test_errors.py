"""An error's type follows from its cause, wherever it is raised."""

import pickle

import pytest

import saliq
from saliq.models.remote.transport import RequestFailed
from saliq.perturbations.grids import BudgetTooSmall
from saliq_schemas.errors import Cause


@pytest.mark.parametrize("cause", Cause)
def test_every_cause_has_a_public_type_that_crosses_a_socket_and_a_pickle(cause):
    error = saliq.SaliqError(cause, "Do this.")
    assert type(error) is getattr(saliq, type(error).__name__) is not saliq.SaliqError
    for copy in (error.problem().error(), pickle.loads(pickle.dumps(error))):
        assert (type(copy), copy.cause, str(copy)) == (type(error), cause, "Do this.")


@pytest.mark.parametrize(
    ("error", "types"),
    [
        (RequestFailed("No answer.", reached=False), (RequestFailed, saliq.ModelFailed)),
        (BudgetTooSmall("LEG", 9), (BudgetTooSmall, saliq.InvalidRequest)),
        (saliq.TimedOut(Cause.UNAVAILABLE, "Still queued."), (TimeoutError, saliq.Unavailable)),
    ],
)
def test_a_subclass_is_also_of_its_causes_type(error, types):
    copy = pickle.loads(pickle.dumps(error))
    assert (str(copy), vars(copy)) == (str(error), vars(error))
    for kind in types:
        with pytest.raises(kind):
            raise copy
    assert not isinstance(copy, saliq.NotFound)
