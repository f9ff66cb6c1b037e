"""A quick sample of each random check. ``tests/benchmarks/agreement.py`` runs thousands."""

import collections

import pytest

from tests.random_extensions import CHECKS


@pytest.mark.parametrize("name", CHECKS)
def test_random_models(name):
    outcomes = collections.Counter(map(CHECKS[name], range(60)))
    assert outcomes["solved"] > 30
