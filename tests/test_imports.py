"""Names are imported on first use, and annotations are evaluated only on demand."""

import inspect
import subprocess
import sys
from typing import TYPE_CHECKING

import exactmdp as em

if TYPE_CHECKING:
    from collections.abc import Hashable


def test_a_users_function_may_be_annotated_with_a_name_that_only_type_checkers_import():
    def actions(state: Hashable):
        return ["stay"]

    mdp = em.explore("a", actions, lambda state, action: [(1, state, 1)], discount="1/2")
    assert em.solve(mdp).values["a"] == 2


def test_the_annotations_of_every_public_function_can_be_evaluated():
    owners = (em, em.bandits, em.examples, em.learning, em.plot, em.testing)
    public = [getattr(owner, name) for owner in owners for name in owner.__all__]
    signatures = [inspect.signature(thing) for thing in public if inspect.isfunction(thing)]
    assert len(signatures) > 50
    assert all(signature.return_annotation is not signature.empty for signature in signatures)


def test_threads_may_be_the_first_to_use_the_names():
    code = """
from concurrent.futures import ThreadPoolExecutor
import exactmdp as em

def value(name):
    getattr(em, name)
    return em.solve(em.MDP({"a": {"stay": [(1, "a", 1)]}}, discount="1/2")).values["a"]

with ThreadPoolExecutor(8) as pool:
    print(set(pool.map(value, em.__all__)))
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False, timeout=120)
    assert done.stdout == "{2}\n", done.stderr
