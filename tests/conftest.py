import gc
import os

import pytest
from hypothesis import settings
from threadpoolctl import threadpool_limits

from saliq_schemas.settings import Settings
from saliq_service.launch.data_folder import embedded_redis
from saliq_store import Store
from tests.support import toys
from tests.support.cluster import Cluster
from tests.support.processes import serving

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


def pytest_configure(config):
    if "PYTEST_XDIST_WORKER" in os.environ:  # On shared cores, torch's threads spin for each other.
        os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    config.addinivalue_line(
        "markers",
        "slow: needs a third-party server, torch, random kills or an install of saliq. "
        "Only `scripts/test --all` runs it.",
    )


def pytest_ignore_collect(collection_path, config):
    """Leave torch's tests unread in a run without slow tests, since reading them imports torch."""
    if collection_path.name == "pytorch" and config.getoption("markexpr") == "not slow":
        return True
    return None


def pytest_collection_modifyitems(items):
    """Put the library's short tests last, so that no long test is left to run alone."""
    items.sort(key=is_of_the_library)


@pytest.hookimpl(trylast=True)
def pytest_runtest_teardown(item, nextitem):
    """Collect what the servers' tests left, before a test that takes any warning for an error."""
    if nextitem and is_of_the_library(nextitem) and not is_of_the_library(item):
        gc.collect()


def is_of_the_library(item):
    return item.nodeid.startswith("tests/library/")


@pytest.fixture(scope="session", autouse=True)
def one_blas_thread():
    """Keep idle BLAS threads from spinning on the cores that the other tests need."""
    with threadpool_limits(1, user_api="blas"):
        yield


@pytest.fixture(scope="session", autouse=True)
def own_signing_key(tmp_path_factory):
    os.environ["SALIQ_SIGNING_KEY_FILE"] = str(tmp_path_factory.mktemp("key") / "private.pem")


@pytest.fixture(scope="session")
def redis_url(tmp_path_factory):
    with embedded_redis(tmp_path_factory.mktemp("redis")) as url:
        yield url


@pytest.fixture
def store_env(redis_url, tmp_path):
    return {"SALIQ_REDIS_URL": redis_url, "SALIQ_BLOB_URL": (tmp_path / "blobs").as_uri()}


@pytest.fixture
def store(store_env):
    """A store on an empty server."""
    store = Store(
        Settings(redis_url=store_env["SALIQ_REDIS_URL"], blob_url=store_env["SALIQ_BLOB_URL"])
    )
    store.redis.flushall()
    return store


@pytest.fixture
def cluster(tmp_path):
    with Cluster(tmp_path) as cluster:
        yield cluster


@pytest.fixture(scope="session")
def api(tmp_path_factory):
    """A whole `saliq serve`, shared by the tests that do it no harm."""
    data_dir = tmp_path_factory.mktemp("service")
    with serving(data_dir) as api:
        api.data_dir = data_dir
        yield api


@pytest.fixture(scope="session")
def planted(api):
    return api.model(labels=["nothing", "Lamp, light", "other corner"])


@pytest.fixture(scope="session")
def uploaded(api):
    """The convolutional toy's id as an upload, and its default map."""
    model = api.model(toys.conv_onnx())
    return model, api.array(api.explain(model))
