"""Solve finite Markov decision processes exactly."""

import importlib
import itertools
from typing import TYPE_CHECKING, Any

# "x as x" tells type checkers that x is public.
from exactmdp.errors import BudgetError as BudgetError
from exactmdp.errors import ExactMDPError as ExactMDPError
from exactmdp.errors import NoValueError as NoValueError
from exactmdp.errors import UndecidedError as UndecidedError
from exactmdp.errors import UnknownNameError as UnknownNameError

if TYPE_CHECKING:
    from exactmdp import bandits as bandits
    from exactmdp import examples as examples
    from exactmdp import learning as learning
    from exactmdp import plot as plot
    from exactmdp import testing as testing
    from exactmdp.budget import limits as limits
    from exactmdp.checking.report import Check as Check
    from exactmdp.checking.report import Report as Report
    from exactmdp.checking.report import Verdict as Verdict
    from exactmdp.checking.verification import verify as verify
    from exactmdp.io.array_export import to_arrays as to_arrays
    from exactmdp.io.arrays import from_arrays as from_arrays
    from exactmdp.io.chains import chain as chain
    from exactmdp.io.environments import from_gymnasium as from_gymnasium
    from exactmdp.io.export import export as export
    from exactmdp.io.files import load as load
    from exactmdp.io.files import save as save
    from exactmdp.io.prism.loading import from_prism as from_prism
    from exactmdp.learning.gymnasium import to_gymnasium as to_gymnasium
    from exactmdp.model.builders import explore as explore
    from exactmdp.model.builders import from_rates as from_rates
    from exactmdp.model.builders import from_rows as from_rows
    from exactmdp.model.gridworld import gridworld as gridworld
    from exactmdp.model.intervals import between as between
    from exactmdp.model.mdp import MDP as MDP
    from exactmdp.pages.building import page as page
    from exactmdp.pages.document import Page as Page
    from exactmdp.results.evaluation import Evaluation as Evaluation
    from exactmdp.results.evaluation import evaluate as evaluate
    from exactmdp.results.frontier import Frontier as Frontier
    from exactmdp.results.frontier import frontier as frontier
    from exactmdp.results.solution import Region as Region
    from exactmdp.results.solution import Solution as Solution
    from exactmdp.results.solution import solve as solve
    from exactmdp.results.traces import Step as Step
    from exactmdp.results.traces import Trace as Trace
    from exactmdp.sweeping.functions import numpy_function as numpy_function
    from exactmdp.sweeping.grid import sweep as sweep
    from exactmdp.sweeping.table import Sweep as Sweep
    from exactmdp.sweeping.table import SweepError as SweepError
    from exactmdp.teaching.equations import Equations as Equations
    from exactmdp.teaching.equations import bellman_equations as bellman_equations
    from exactmdp.teaching.explanation import explain as explain
    from exactmdp.teaching.policy_iteration import policy_iteration as policy_iteration
    from exactmdp.teaching.returns import discounted_return as discounted_return
    from exactmdp.teaching.returns import returns as returns
    from exactmdp.teaching.value_iteration import value_iteration as value_iteration
    from exactmdp.teaching.working import Working as Working

__version__ = "0.2.0"

# Names load on first use, so that the command's --help needs neither SymPy nor SciPy.
_SUBPACKAGES = ("bandits", "examples", "learning", "plot", "testing")
_NAMES_BY_MODULE = {
    "errors": ("BudgetError", "ExactMDPError", "NoValueError", "UndecidedError", "UnknownNameError"),
    "budget": ("limits",),
    "io.array_export": ("to_arrays",),
    "io.arrays": ("from_arrays",),
    "io.chains": ("chain",),
    "io.environments": ("from_gymnasium",),
    "io.prism.loading": ("from_prism",),
    "io.files": ("load", "save"),
    "io.export": ("export",),
    "learning.gymnasium": ("to_gymnasium",),
    "model.builders": ("explore", "from_rates", "from_rows"),
    "model.intervals": ("between",),
    "results.frontier": ("Frontier", "frontier"),
    "model.gridworld": ("gridworld",),
    "model.mdp": ("MDP",),
    "pages.building": ("page",),
    "pages.document": ("Page",),
    "results.evaluation": ("Evaluation", "evaluate"),
    "results.solution": ("Region", "Solution", "solve"),
    "sweeping.functions": ("numpy_function",),
    "teaching.equations": ("Equations", "bellman_equations"),
    "teaching.explanation": ("explain",),
    "teaching.working": ("Working",),
    "teaching.policy_iteration": ("policy_iteration",),
    "checking.report": ("Check", "Report", "Verdict"),
    "teaching.returns": ("discounted_return", "returns"),
    "results.traces": ("Step", "Trace"),
    "teaching.value_iteration": ("value_iteration",),
    "checking.verification": ("verify",),
    "sweeping.grid": ("sweep",),
    "sweeping.table": ("Sweep", "SweepError"),
}
__all__ = list(itertools.chain(_SUBPACKAGES, *_NAMES_BY_MODULE.values()))


def __getattr__(name: str) -> Any:
    if name in _SUBPACKAGES:
        return importlib.import_module(f"{__name__}.{name}")
    for module, names in _NAMES_BY_MODULE.items():
        if name in names:
            globals()[name] = getattr(importlib.import_module(f"{__name__}.{module}"), name)
            return globals()[name]
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
