"""TD(0), SARSA and Q-learning on given steps. Each moves one estimate toward a reward plus a later estimate."""

import functools
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence

import sympy

from exactmdp.algebra.arrays import Element
from exactmdp.errors import ExactMDPError, one_of, quote
from exactmdp.experiments import toward, within
from exactmdp.learning.estimates import LONGEST_EXACT_CHAIN, Arithmetic, Estimates, History, Key, Update
from exactmdp.learning.trials import FinalStep, ModelStep, Step, read_trials
from exactmdp.model.callbacks import as_function
from exactmdp.model.mdp import MDP
from exactmdp.model.tabulation import is_hashable
from exactmdp.results.values import Values

_KEPT_UPDATES = 2_000  # for the working

# For a step of a trial: the estimate that it updates, and those that it looks ahead to; None if it makes no update.
type Lookahead = Callable[[Sequence[Step], int], tuple[Key, Sequence[Key]] | None]


def _mark_ends(trials: list[list[Step]], terminal: object) -> list[list[Step]]:
    """The trials, with each step marked as final or not."""
    if isinstance(terminal, str) or not isinstance(terminal, Collection) or not all(map(is_hashable, terminal)):
        raise ExactMDPError(f"terminal: cannot read {quote(terminal)}; give a list of states")
    ends = set(terminal)
    for state in ends.intersection(step[0] for trial in trials for step in trial):
        raise ExactMDPError(f"terminal: a trial leaves {quote(state)}; end the trial there, or do not list the state")
    return [
        [(FinalStep if type(step) is FinalStep or step[3] in ends else ModelStep)._make(step) for step in trial]
        for trial in trials
    ]


def _step_sizes(step_size: object, most_visits: int) -> list[object]:
    """By the number of earlier visits; the last one serves for all later ones."""
    if not (schedule := as_function(step_size, "step_size", ["visits"])):
        return [within(step_size, "step_size", 0, 1)]
    sizes = [schedule(n) for n in range(1, most_visits + 1)]
    for n, size in enumerate(sizes, 1):
        if not (type(size) is float and 0 <= size <= 1):  # reading thousands of floats exactly is slow
            within(size, f"step_size({n})", 0, 1)
    return sizes


def _learn(
    title: str,
    trials: list[list[Step]],
    lookahead: Lookahead,
    start: Mapping[Key, object],
    *,
    discount: object,
    step_size: object,
    method: str,
) -> Estimates:
    plans = [[lookahead(trial, position) for position in range(len(trial))] for trial in trials]
    totals = Counter(plan[0] for listed in plans for plan in listed if plan)
    settings = {"step_size": _step_sizes(step_size, max(totals.values(), default=0)), "start": list(start.values())}
    arithmetic = Arithmetic(trials, discount, method, settings, long=totals.total() > LONGEST_EXACT_CHAIN)
    sizes, zero, shown = arithmetic.settings.get("step_size", []), arithmetic.zero, arithmetic.shown
    values: dict[Key, Element] = dict.fromkeys(totals, zero)
    values |= dict(zip(start, arithmetic.settings.get("start", ()), strict=True))
    visits, updates = dict.fromkeys(totals, 0), list[Update]() if totals.total() <= _KEPT_UPDATES else None
    for number, (listed, steps) in enumerate(zip(plans, arithmetic.trials, strict=True)):
        for position, (plan, (_, reward, _)) in enumerate(zip(listed, steps, strict=True)):
            if plan is None:
                continue
            key, ahead = plan
            later = [values.get(other, zero) for other in ahead]
            old, size = values[key], sizes[min(visits[key], len(sizes) - 1)]
            best = (
                later[0] if len(later) == 1 else arithmetic.greatest(later, f"trial {number + 1}, step {position + 1}")
            )
            values[key] = toward(old, reward + arithmetic.discount * best, size)
            visits[key] += 1
            if updates is not None:
                step, read = trials[number][position], dict(zip(ahead, later, strict=True))
                updates.append(Update(number, position, tuple(step), key, old, size, reward, read, values[key]))
    estimates = {key[0] if len(key) == 1 else key: value for key, value in values.items()}
    header = ("state", "action")[: max(map(len, values), default=1)]
    return arithmetic.estimates(title, estimates, header, History(arithmetic.discount, updates, shown))


def _first_estimates(trials: list[list[Step]], start: object) -> Mapping[Hashable, object]:
    """A single number is for each state that a trial leaves, or that is known to go on."""
    if start is None or isinstance(start, Mapping):
        return start or {}
    if isinstance(start, (list, tuple)) or (callable(start) and not isinstance(start, sympy.Basic)):
        raise ExactMDPError(f"start: cannot read {quote(start)}; give one number, or {{state: estimate}}")
    left = [step[0] for trial in trials for step in trial]
    cut = [trial[-1][3] for trial in trials if trial and type(trial[-1]) is ModelStep]
    return dict.fromkeys(left + cut, start)


def _next_state(trial: Sequence[Step], position: int) -> tuple[Key, Sequence[Key]]:
    step = trial[position]
    return (step[0],), () if type(step) is FinalStep else ((step[3],),)


def temporal_difference(
    trials: object,
    *,
    discount: object,
    step_size: object,
    start: object = None,
    terminal: Collection[Hashable] | None = None,
    method: str = "auto",
) -> Estimates:
    """TD(0): after each step, V(s) moves toward r + discount * V(s').

    ``step_size`` is a number, a formula such as ``"alpha"``, or a function of the number of visits to the state,
    this one included. Estimates begin at ``start``: a mapping, with 0 for the rest, or one number for every state
    that is not terminal.

    A terminal state's estimate is never added, since the step into it has earned its worth. Trials from a model know
    where they end. For typed ones, list the ``terminal`` states; without that, a state that no trial leaves counts
    for what a mapping in ``start`` gives it, and otherwise for 0.

    >>> import exactmdp as em
    >>> trial = [("a", "go", 1, "b"), ("b", "go", 4, "end")]
    >>> em.learning.temporal_difference([trial, trial], discount=1, step_size="1/2")["a"]
    7/4
    """
    steps = read_trials(trials)
    if terminal is None and isinstance(start, Values):
        terminal = start.mdp.terminal
    if terminal is not None:
        steps = _mark_ends(steps, terminal)
    first: dict[Key, object] = {(state,): estimate for state, estimate in _first_estimates(steps, start).items()}
    return _learn("TD(0) estimates", steps, _next_state, first, discount=discount, step_size=step_size, method=method)


def _offered(trials: list[list[Step]], actions: object) -> dict[Hashable, list[Key]]:
    """For each state that goes on, its keys: the actions that were listed for it, and those that it is seen to take."""
    found: dict[Hashable, dict[Key, None]] = {step[0]: {} for trial in trials for step in trial}
    ends = [trial[-1][3] for trial in trials if trial and type(trial[-1]) is not FinalStep]
    if isinstance(actions, MDP):
        actions = {state: actions.actions(state) for state in (*found, *ends)}
    elif function := as_function(actions, "actions", ["state"]):
        actions = {state: function(state) for state in (*found, *ends)}
    elif actions is not None and not isinstance(actions, Mapping):
        actions = dict.fromkeys(found, actions)
    for state, listed in (actions or {}).items():
        if isinstance(listed, str) or not isinstance(listed, Collection) or not all(map(is_hashable, listed)):
            raise ExactMDPError(f"actions: cannot read {quote(listed)}; give a list, {{state: list}}, or the model")
        found[state] = dict.fromkeys((state, action) for action in listed)
    for number, trial in enumerate(trials, 1):
        for position, (state, action, _, _) in enumerate(trial, 1):
            if actions and state in actions and (state, action) not in found[state]:
                raise ExactMDPError(
                    f"trial {number}, step {position}: {quote(state)} has no action {quote(action)}; add it to actions"
                )
            found[state][state, action] = None
    return {state: list(keys) for state, keys in found.items() if keys}


def _next_action(
    offered: Mapping[Hashable, list[Key]], is_greedy: bool, trial: Sequence[Step], position: int
) -> tuple[Key, Sequence[Key]] | None:
    state, action, _, target = step = trial[position]
    if type(step) is FinalStep or target not in offered:
        return (state, action), ()
    if is_greedy or len(offered[target]) == 1:
        return (state, action), offered[target]
    return ((state, action), [(target, trial[position + 1][1])]) if position + 1 < len(trial) else None


def replay(
    trials: object,
    algorithm: str,
    *,
    discount: object,
    step_size: object,
    actions: object = None,
    start: Mapping[tuple[Hashable, Hashable], object] | None = None,
    method: str = "auto",
) -> Estimates:
    """Q by ``[state, action]`` after ``"q-learning"`` or ``"sarsa"`` on the given steps. ``explain`` shows each update.

    A state that no trial leaves is worth 0. SARSA needs the next action, so it makes no update for the last step of a
    trial that stops in a state with a choice.

    Parameters
    ----------
    step_size
        A number, a formula, or a function of the number of visits to the state and action, this one included.
    actions
        What Q-learning takes its maximum over: one list for every state, ``{state: list}``, a function of the state, or
        the model. By default a state has the actions that some trial takes there.
    start
        ``{(state, action): estimate}``. The rest begin at 0.

    Examples
    --------
    >>> import exactmdp as em
    >>> trial = [("a", "x", 2, "b"), ("b", "y", 4, "a"), ("a", "x", 2, "b"), ("b", "z", 0, "end")]
    >>> em.learning.replay([trial], "q-learning", discount=0.5, step_size=0.5)["a", "x"]
    33/16
    """
    name = algorithm.lower().replace("_", "-").replace(" ", "-") if isinstance(algorithm, str) else algorithm
    is_greedy, steps = one_of("algorithm", name, ("q-learning", "sarsa")) == "q-learning", read_trials(trials)
    if start is not None and not (isinstance(start, Mapping) and all(type(k) is tuple and len(k) == 2 for k in start)):
        raise ExactMDPError(f"start: cannot read {quote(start)}; give {{(state, action): estimate}}")
    offered = _offered(steps, actions)
    for key in (key for key in start or () if key not in offered.get(key[0], ())):
        offered.setdefault(key[0], []).append(key)
    first = {key: 0 for keys in offered.values() for key in keys} | dict(start or {})
    title, lookahead = "Q-learning" if is_greedy else "SARSA", functools.partial(_next_action, offered, is_greedy)
    return _learn(f"{title} estimates", steps, lookahead, first, discount=discount, step_size=step_size, method=method)
