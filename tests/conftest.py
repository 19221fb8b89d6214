import os

import pytest
from hypothesis import HealthCheck, settings

from memlab import Memory
from memlab.paths import cache_dir

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Keep tests out of the user's caches, except for converted models, which take long to make."""
    folder = tmp_path_factory.mktemp("cache")
    (folder / "models").symlink_to(cache_dir("models"))
    os.environ["MEMLAB_CACHE"] = str(folder)
    os.environ.pop("MEMLAB_DATA", None)


@pytest.fixture
def memory():
    with Memory() as opened:
        yield opened
