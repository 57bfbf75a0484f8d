"""The models that an id can name in a service."""

from saliq.models.builtin.catalogue import built_in_models
from saliq_schemas.models import Model
from saliq_store import Store


def find_model(store: Store, model_id: str) -> Model | None:
    return built_in_models().get(model_id) or store.models.get(model_id)
