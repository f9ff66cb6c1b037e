"""Solve finite Markov decision processes exactly."""

# Names load on first use, so that the command's --help needs neither SymPy nor SciPy.
# "x as x" tells type checkers that x is public.
lazy from exactmdp import bandits as bandits
lazy from exactmdp import examples as examples
lazy from exactmdp import learning as learning
lazy from exactmdp import plot as plot
lazy from exactmdp import testing as testing
lazy from exactmdp.budget import limits as limits
lazy from exactmdp.checking.report import Check as Check
lazy from exactmdp.checking.report import Report as Report
lazy from exactmdp.checking.report import Verdict as Verdict
lazy from exactmdp.checking.verification import verify as verify
lazy from exactmdp.errors import BudgetError as BudgetError
lazy from exactmdp.errors import ExactMDPError as ExactMDPError
lazy from exactmdp.errors import NoValueError as NoValueError
lazy from exactmdp.errors import UndecidedError as UndecidedError
lazy from exactmdp.errors import UnknownNameError as UnknownNameError
lazy from exactmdp.io.array_export import to_arrays as to_arrays
lazy from exactmdp.io.arrays import from_arrays as from_arrays
lazy from exactmdp.io.chains import chain as chain
lazy from exactmdp.io.environments import from_gymnasium as from_gymnasium
lazy from exactmdp.io.export import export as export
lazy from exactmdp.io.files import load as load
lazy from exactmdp.io.files import save as save
lazy from exactmdp.io.prism.loading import from_prism as from_prism
lazy from exactmdp.learning.gymnasium import to_gymnasium as to_gymnasium
lazy from exactmdp.model.builders import explore as explore
lazy from exactmdp.model.builders import from_rates as from_rates
lazy from exactmdp.model.builders import from_rows as from_rows
lazy from exactmdp.model.gridworld import gridworld as gridworld
lazy from exactmdp.model.intervals import between as between
lazy from exactmdp.model.mdp import MDP as MDP
lazy from exactmdp.pages.building import page as page
lazy from exactmdp.pages.document import Page as Page
lazy from exactmdp.results.evaluation import Evaluation as Evaluation
lazy from exactmdp.results.evaluation import evaluate as evaluate
lazy from exactmdp.results.frontier import Frontier as Frontier
lazy from exactmdp.results.frontier import frontier as frontier
lazy from exactmdp.results.solution import Region as Region
lazy from exactmdp.results.solution import Solution as Solution
lazy from exactmdp.results.solution import solve as solve
lazy from exactmdp.results.traces import Step as Step
lazy from exactmdp.results.traces import Trace as Trace
lazy from exactmdp.sweeping.functions import numpy_function as numpy_function
lazy from exactmdp.sweeping.grid import sweep as sweep
lazy from exactmdp.sweeping.table import Sweep as Sweep
lazy from exactmdp.sweeping.table import SweepError as SweepError
lazy from exactmdp.teaching.equations import Equations as Equations
lazy from exactmdp.teaching.equations import bellman_equations as bellman_equations
lazy from exactmdp.teaching.explanation import explain as explain
lazy from exactmdp.teaching.policy_iteration import policy_iteration as policy_iteration
lazy from exactmdp.teaching.returns import discounted_return as discounted_return
lazy from exactmdp.teaching.returns import returns as returns
lazy from exactmdp.teaching.value_iteration import value_iteration as value_iteration
lazy from exactmdp.teaching.working import Working as Working

__version__ = "0.2.0"
__all__ = [name for name in globals() if not name.startswith("_")]


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
