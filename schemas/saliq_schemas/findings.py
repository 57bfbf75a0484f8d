"""What an audit finds across its images. `findings.json` holds this."""

from typing import Literal, Self

from pydantic import Field

from saliq_schemas.base import Schema
from saliq_schemas.shortcuts import Candidate, ShortcutSearch

Group = Literal[
    "right, for the right reason",
    "right, for the wrong reason",
    "wrong, for the right reason",
    "wrong, for the wrong reason",
]
"""The reason is right if the map lies within the image's expected region."""
PICTURE_FOLDER = "findings"
PICTURE_HELP = "A PNG's path in the audit's folder, and below the audit's route."


class Search(Schema):
    """How the search for shortcuts went."""

    complete: bool = Field(description="If not, an empty list of shortcuts proves nothing.")
    note: str | None = Field(None, description="What could not be done, and why.")
    remarks: list[str] = Field(description="What the search left out, such as small classes.")
    cleared: list[Candidate] = Field(description="These recur too, but are no shortcuts.")
    not_tested: list[Candidate] = Field(description="These could not be put to the model.")
    model_calls: int

    @classmethod
    def of(cls, search: ShortcutSearch) -> Self:
        note = search.not_searched or search.incomplete
        return cls(
            complete=note is None,
            note=note,
            remarks=search.notes,
            cleared=search.cleared,
            not_tested=search.not_tested,
            model_calls=search.model_calls,
        )


class Confusion(Schema):
    truth: str
    predicted: str
    images: int


class Mistake(Schema):
    name: str
    truth: str
    predicted: str
    contrast: str | None = Field(
        description="The folder with the map of what speaks for the predicted class and against "
        "the true one. Null if none could be made."
    )
    note: str | None = Field(None, description="Why there is no contrast.")


class Truth(Schema):
    """The predictions beside the true labels."""

    labelled: int = Field(description="The images that have both a prediction and a true label.")
    correct: int
    accuracy: float
    interval: tuple[float, float] = Field(description="The accuracy's 95% interval (Wilson's).")
    confusions: list[Confusion] = Field(description="The most frequent come first.")
    errors: list[Mistake]
    groups: dict[Group, int] | None = Field(
        description="How many images each group has. Null without expected regions."
    )


class ClassSummary(Schema):
    """The images whose maps explain one class, which by default is the predicted one."""

    label: str
    images: int
    mean_map: str = Field(description=PICTURE_HELP)
    typical: list[str] = Field(description="The images whose maps are most like the others'.")
    unusual: list[str] = Field(description="The images whose maps are least like them.")


class Findings(Schema):
    sentences: list[str] = Field(description="The findings in plain words, the gravest first.")
    shortcuts: list[Candidate] = Field(description="The model was shown to depend on these.")
    search: Search
    truth: Truth | None = Field(description="Null without true labels.")
    classes: list[ClassSummary] = Field(description="The largest come first.")
