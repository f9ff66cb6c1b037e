import importlib.util

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """The other tests of PRISM skip themselves."""
    if importlib.util.find_spec("stormpy") is None:
        for item in items:
            if item.name.startswith("test_examples[") and "prism" in item.name:
                item.add_marker(pytest.mark.skip(reason="stormpy is not installed; it has no wheel for Windows"))
