"""The models that an id, or `ID@N`, can name in a service."""

from saliq.models.builtin.catalogue import built_in_models
from saliq_schemas.models import Model, split_version
from saliq_store import Store


def find_model(store: Store, name: str) -> Model | None:
    """Return the version that `ID@N` names, or the newest one for a bare id."""
    model_id, version = split_version(name)
    if built_in := built_in_models().get(model_id):
        return built_in if version in (None, built_in.version) else None
    return store.models.get(name)


def versions_of(store: Store, name: str) -> list[Model]:
    """Return all versions of the id in this name, the newest first."""
    model_id = split_version(name)[0]
    built_in = built_in_models().get(model_id)
    return [built_in] if built_in else store.models.versions(model_id)


def find_revision(store: Store, name: str, revision: str) -> Model | None:
    """Return the version that some work was given, whatever the name has come to mean since."""
    if (model := find_model(store, name)) and model.revision == revision:
        return model
    return next((each for each in versions_of(store, name) if each.revision == revision), None)


def missing(store: Store, name: str) -> str:
    """Return the sentences that tell a user that there is no such model."""
    if versions := versions_of(store, name):
        numbers = ", ".join(str(each.version) for each in versions[:20])
        return f"There is no model {name!r}. The versions of {versions[0].id!r} are {numbers}."
    return f"There is no model {name!r}. Choose one from the service's list of models."
