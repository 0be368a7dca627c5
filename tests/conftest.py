"""Real servers, a generated shop, its model and a running stack, each made once for the whole run.

TEST_KAFKA and TEST_REDIS name servers to use instead of starting new ones.
"""

import os
from dataclasses import replace

import pytest
from support import isolated, new_prefix

from firstview import servers as local
from firstview.stack import running
from schemas.settings import VARIABLE_PREFIX, Settings

# A developer's own shop must not steer the tests, nor be reached by them.
for name in [name for name in os.environ if name.startswith(VARIABLE_PREFIX)]:
    del os.environ[name]
# LightGBM's idle threads spin, and starve the servers and workers that share the cores.
os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.fixture(scope="session")
def servers():
    """Settings that name a real Kafka and a real Redis."""
    named = Settings(kafka=os.environ.get("TEST_KAFKA"), redis=os.environ.get("TEST_REDIS"))
    with local.servers(named) as settings:
        yield settings


@pytest.fixture
def prefix():
    return new_prefix()


@pytest.fixture
def settings(servers, prefix):
    """The servers, with a prefix, a port and a key that belong to this test alone."""
    return isolated(servers, prefix)


@pytest.fixture(scope="session")
def shop():
    from recommender.generate import generate_shop

    return generate_shop(sessions=3000, products=300, seed=1)


@pytest.fixture(scope="session")
def model_folder(shop, tmp_path_factory):
    from recommender.training import train

    folder = tmp_path_factory.mktemp("shop") / "model"
    train(shop).save(folder)
    return folder


@pytest.fixture(scope="session")
def stack(servers, model_folder):
    """Every worker but the trainer, so that the model stays as it was trained."""
    settings = replace(isolated(servers, new_prefix()), model=str(model_folder))
    with running(settings, ("sessions", "scorer", "gateway")) as stack:
        yield stack
