"""Replies that are tables, as MLflow gives for a model that returns a data frame."""

from typing import Any

from saliq.models.remote.wire import chosen_output
from saliq_schemas.models import InputSpec


def scores_of(row: dict[str, Any], spec: InputSpec) -> Any:
    """Return one image's scores: a number for each class by its column's name, or one column."""
    numbers = all(isinstance(value, int | float) for value in row.values())
    if not numbers or len(row) == 1:
        return chosen_output(row, spec)
    names = _class_order(list(row), spec.labels)
    if spec.output_name is None:
        return {name: row[name] for name in names}
    # A lone score is read as that of the second of two classes, which no other column's is.
    if names[1:] != [spec.output_name] and _are_shares(list(row.values())):
        raise ValueError("it has a column for each class. Leave out spec.output_name.")
    return chosen_output(row, spec)


def _are_shares(values: list[float]) -> bool:
    """A label of 0 or 1 beside a score may add up to 1 too, so whole numbers do not count."""
    return all(value > 0 and value % 1 for value in values) and abs(sum(values) - 1) < 0.02


def _class_order(names: list[str], labels: list[str] | None) -> list[str]:
    if labels and sorted(labels) == sorted(names):
        return labels
    return sorted(names, key=int) if are_indices(names) else names


def are_indices(names: list[str]) -> bool:
    return set(names) == {str(index) for index in range(len(names))}
