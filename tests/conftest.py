import pytest
from hypothesis import HealthCheck, settings

import farse_deploy as fd
from support import CLASSIFIER, DETECTOR, export_random, random_events

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def classifier(tmp_path_factory):
    """A small bundle. Tests that damage it work on a copy."""
    return export_random(CLASSIFIER, tmp_path_factory.mktemp("classifier"))


@pytest.fixture(scope="session")
def detector(tmp_path_factory):
    return export_random(DETECTOR, tmp_path_factory.mktemp("detector"))


@pytest.fixture(scope="session")
def model(classifier):
    return fd.load(classifier)


@pytest.fixture
def events():
    return random_events(2000)
