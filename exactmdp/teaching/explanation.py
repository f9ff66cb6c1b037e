"""``explain``: which working each kind of answer gets."""

import functools
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace

import sympy

from exactmdp.algebra.constants import to_float
from exactmdp.budget import watched
from exactmdp.display import printing, tables
from exactmdp.display.decimals import read_places
from exactmdp.display.formulas import condition_lines
from exactmdp.errors import ExactMDPError, advice, fixing, quote
from exactmdp.model.mdp import MDP, check_model
from exactmdp.model.policy import ActionMap, read_policy
from exactmdp.model.substitution import number
from exactmdp.results.base import Result
from exactmdp.results.evaluation import Evaluation, evaluate
from exactmdp.results.solution import Region, Solution, solve
from exactmdp.results.traces import Step, Trace
from exactmdp.teaching.arithmetic import Numerals
from exactmdp.teaching.backups import Backups, listed, looping_ties
from exactmdp.teaching.derivation import Derivation
from exactmdp.teaching.equations import Writer
from exactmdp.teaching.notation import OPTIMUM, POLICY, read_notation
from exactmdp.teaching.optimality import write_breakpoint, write_check
from exactmdp.teaching.working import NO_LEFT, Draft, TooLong, Working

_MOST_STATES = 40
_LISTED_STATES = 4


@watched("explaining")
def explain(
    result: object,
    state: Hashable = None,
    *,
    places: int | None = None,
    notation: str | None = None,
    breakpoint: object = None,
) -> Working:
    """The working behind an answer, to print or to hand out.

    With a ``state`` it is that state's backup: each action's outcomes with the model's own numbers, the values put in,
    and the result. Without one it is the whole derivation, or an error that offers one state if nobody would read it.

    Parameters
    ----------
    result
        An evaluation, a solution or a region; a trace or one of its steps; the estimates of
        ``learning.temporal_difference`` or ``learning.replay``; or a model, for its equations alone.
    places
        The decimal places of computed values. By default they are exact while they can be read.
    notation
        ``"sutton-barto"`` for v_π and q_*, ``"russell-norvig"`` for U, or ``"vqc"`` to split each Q into the reward and
        the continuation value C. The default has V and Q.
    breakpoint
        For a solution in one parameter, explain only the breakpoint that is nearest to this number.

    Examples
    --------
    >>> import exactmdp as em
    >>> print(em.explain(em.solve(em.examples.racing_car()), "cool"))
    In cool, Q(cool, a) for each action is
    <BLANKLINE>
      slow: 1 + 0.5 V(cool)
            = 1 + 0.5 × 3.5 = 2.75
      fast: 0.5 (2 + 0.5 V(cool)) + 0.5 (2 + 0.5 V(warm))
            = 0.5 (2 + 0.5 × 3.5) + 0.5 (2 + 0.5 × 2.5) = 3.5
    <BLANKLINE>
    The best action is fast, so
    <BLANKLINE>
      V(cool) = max(2.75, 3.5) = 3.5
    """
    draft = Draft(read_notation(notation), Numerals(read_places(places)))
    try:
        if breakpoint is None:
            write(result, state, draft)
        else:
            _write_nearest_breakpoint(result, state, draft, number(breakpoint, "breakpoint"))
    except TooLong:
        raise ExactMDPError(f"the working is longer than anyone would read; {_shorter(result, state)}") from None
    return draft.finished()


def _shorter(result: object, state: Hashable) -> str:
    mdp = result.values.mdp if isinstance(result, Step) else getattr(result, "mdp", result)
    if not isinstance(mdp, MDP):
        return "give fewer steps" + " or one state" * (state is None)
    if state is not None:
        return "print .q_values instead" + f", or fix the parameters with {fixing()}" * bool(mdp.parameters)
    first = next((s for s in (*(mdp.initial or ()), *mdp.states) if mdp.actions(s)), mdp.states[0])
    subject = "trace[1]" if isinstance(result, Trace) else "result"
    return f"ask for one state, as in {advice(f'explain({subject}, {quote(first)})', f'--state {str(first)!r}')}"


@functools.singledispatch
def write(result: object, state: Hashable, draft: Draft) -> None:
    """Add the working of one state, or with None of the whole."""
    raise ExactMDPError(
        f"{quote(result)} has no working; give a result of evaluate or solve, a trace or a step of one, "
        "or the estimates of temporal_difference or replay"
    )


def _chosen(mdp: MDP, state: Hashable, *, stages: int = 1) -> Sequence[Hashable]:
    """The one state that was asked for, or all that act."""
    check_model(mdp, serves=("durations", "rates", "a ratio", "constraints", "the Blackwell criterion"))
    if state is not None:
        return [mdp.states[mdp.definition.store.position(state)]]
    if (
        len(mdp.definition.store.states) * stages > _MOST_STATES * 3
        or len(mdp.states) - len(mdp.terminal) > _MOST_STATES
    ):
        raise TooLong
    return [state for state in mdp.states if mdp.actions(state)] or mdp.states


def _write_backups(
    backups: Backups,
    states: Sequence[Hashable],
    policy: ActionMap | None,
    best: Mapping[Hashable, tuple[Hashable, ...]] | None,
    warnings: Mapping[Hashable, str],
) -> None:
    for state in states:
        if backups.stage == 0 or not backups.writer.mdp.actions(state):
            backups.write_ended(state)
        elif policy is not None:
            backups.write_taken(state, policy[state], others=backups.q_values is not None and len(states) == 1)
        else:
            backups.write_best(state, None if best is None else best[state], warnings.get(state, ""))


@write.register
def _model(mdp: MDP, state: Hashable, draft: Draft) -> None:
    states = _chosen(mdp, state)
    _write_backups(Backups(draft, Writer(mdp, None), OPTIMUM, mdp.horizon), states, None, None, {})


def _backups(result: Result, draft: Draft, writer: Writer, whose: str) -> Backups:
    steps = result.steps_left
    return Backups(
        draft,
        writer,
        whose,
        steps,
        values=result.bias if writer.average else result.values,
        before=result.stage(steps - 1).values if steps else None,
        q_values=None if steps == 0 else result.q_values,
        gains=result.values if writer.average else None,
    )


def _write_result(result: Result, state: Hashable, draft: Draft, writer: Writer, *, is_optimum: bool) -> None:
    states, whose = _chosen(result.mdp, state, stages=result.steps_left or 1), OPTIMUM if is_optimum else POLICY
    if state is None and result.steps_left is None:
        _write_derivation(result, draft, writer, whose)
        return
    if state is None:
        start = _backups(result.stage(0), draft, writer, whose)
        draft.say("A subscript counts the steps left. With none,")
        draft.show([start.result_row(state) for state in result.mdp.states])
    is_whole = state is None and result.steps_left is not None
    for stage in map(result.stage, range(1, (result.steps_left or 0) + 1)) if is_whole else [result]:
        policy = None if stage.steps_left == 0 or is_optimum else stage.policy
        best = stage.greedy_actions if is_optimum and stage.steps_left != 0 else None
        _write_backups(_backups(stage, draft, writer, whose), states, policy, best, looping_ties(stage) if best else {})
    if result.method == "numeric":
        draft.say(f"The values are floats, within {result.error_bound:.2g} of the truth.")
    draft.say_where("This holds", result._where)


def _write_policy(draft: Draft, policy: ActionMap, opening: str) -> None:
    if policy.mdp.definition.store.is_chain or not policy:
        return
    if len(policy) <= _LISTED_STATES and policy.rule is not None and policy.rule.shares is None:
        are_words = all(isinstance(name, str) for entry in policy.items() for name in entry)
        phrase = "{} in {}" if are_words else "action {} in state {}"
        draft.say(f"{opening} takes {listed([phrase.format(policy.cell(s), tables.label(s)) for s in policy])}.")
        return
    draft.say(f"{opening} is")
    for table in policy.layout(None):
        draft.add(replace(table, title=""))


def _write_derivation(result: Result, draft: Draft, writer: Writer, whose: str) -> None:
    exact = result if result.method == "exact" else evaluate(result.mdp, result.policy, method="exact")
    backups = _backups(exact, draft, writer, whose)
    _write_policy(draft, exact.policy, "An optimal policy" if whose == OPTIMUM else "The policy")
    Derivation(backups, exact.policy).write()
    if whose == OPTIMUM and len(result.mdp.definition.store.actions) > len(result.mdp.states):
        write_check(backups, exact, result._where)
    else:
        draft.say_where("This holds", result._where)


def _say_resolved(result: Result, draft: Draft) -> None:
    draft.say(f"The probabilities are those of the {result.mdp.nature} case within the intervals.")


@write.register
def _evaluation(result: Evaluation, state: Hashable, draft: Draft) -> None:
    if result.mdp.definition.has_intervals and result.steps_left is None:
        _say_resolved(result, draft)
        result = evaluate(result.resolved, result.policy)
    _write_result(result, state, draft, Writer(result.mdp, result._plan, exact=True), is_optimum=False)


@write.register
def _region(result: Region, state: Hashable, draft: Draft) -> None:
    if result._is_point:
        write(result.at(result.sample), state, draft)
    elif result.mdp.definition.has_intervals and result.steps_left is None:
        _say_resolved(result, draft)
        write(solve(result.resolved, at=result.sample or None), state, draft)
    elif result.mdp.constraints or result.mdp.criterion == "blackwell":
        ordinary = result.mdp.replace(constraints=(), **{"criterion": "average"} if not result.mdp.constraints else {})
        draft.say("These are the optimal policy's values. That it is optimal is not shown.")
        draft.say_where("It is optimal", result._where)
        write(evaluate(ordinary, result.policy), state, draft)
    else:
        _write_result(result, state, draft, Writer(result.mdp, None, exact=True), is_optimum=True)


@write.register
def _solution(result: Solution, state: Hashable, draft: Draft) -> None:
    regions = result.regions
    if len(regions) == 1:
        write(regions[0], state, draft)
    elif state is not None:
        for i, region in enumerate(regions):
            draft.say(f"Region {i}.")
            write(region, state, draft)
        draft.equations.clear()  # each holds in its own region alone
        [state] = _chosen(result.mdp, state)
        backups = _backups(regions[0], draft, Writer(result.mdp, None), OPTIMUM)
        draft.note(backups.unknown(state), (result.bias if backups.gains else result.values)[state])
    elif len(result.mdp.parameters) == 1:
        for i, point in enumerate(result.breakpoints):
            write_breakpoint(draft, regions[i], regions[i + 1], point)
    else:
        for i, region in enumerate(regions):
            _write_policy(draft, region.policy, f"In region {i} the optimal policy")
            draft.show([(NO_LEFT, line) for line in condition_lines(sympy.And(*region.inequalities))])


def _write_nearest_breakpoint(result: object, state: Hashable, draft: Draft, near: sympy.Expr) -> None:
    if not isinstance(result, Solution) or len(result.regions) < 2 or state is not None:
        raise ExactMDPError("breakpoint: give a solution with several regions, and no state; or leave it out")
    if not near.is_number:
        raise ExactMDPError(f"breakpoint: {printing.brief(near)} is not a number; give one near a breakpoint")
    points = result.breakpoints
    i = points.index(near) if near in points else min(range(len(points)), key=lambda i: abs(to_float(points[i] - near)))
    write_breakpoint(draft, result.regions[i], result.regions[i + 1], points[i])


@write.register
def _trace(trace: Trace, state: Hashable, draft: Draft) -> None:
    for step in trace:
        write(step, state, draft)
    if trace[-1]._origin.sweep is None and not trace.converged:
        draft.say(f"{trace.title}.")


@write.register
def _step(step: Step, state: Hashable, draft: Draft) -> None:
    mdp, origin = step.values.mdp, step._origin
    states = _chosen(mdp, state)
    if origin.sweep is None:
        _write_round(step, states, draft, is_whole=state is None)
        return
    writer = Writer(mdp, None, sums=True)
    backups = Backups(
        draft, writer, origin.sweep, origin.sweep, step.values, origin.before, step.q_values, None, origin.in_place
    )
    if origin.sweep == 0:
        draft.say("The sweeps start from")
        draft.show([backups.result_row(s) for s in (mdp.states if state is None else states)])
        return
    source = "the newest values, state by state" if origin.in_place else f"the values after sweep {origin.sweep - 1}"
    draft.say(f"Sweep {origin.sweep} works from {source if origin.sweep > 1 or origin.in_place else 'the start'}.")
    before: Mapping[Hashable, object] = origin.before or {}
    ended = [s for s in mdp.terminal if state is None and s not in states and step[s] != before.get(s)]
    _write_backups(backups, [*states, *ended], origin.followed, step.greedy_actions, {})


def _write_round(step: Step, states: Sequence[Hashable], draft: Draft, *, is_whole: bool) -> None:
    """The policy's values, and the Q behind each switch."""
    policy, greedy = step.policy, step.greedy_actions
    assert policy is not None and greedy is not None
    mdp, gains = policy.mdp, None if step.bias is None else step.values
    values = step.values if step.bias is None else step.bias
    backups = Backups(draft, Writer(mdp, read_policy(mdp, policy)), POLICY, None, values, None, step.q_values, gains)
    switches = {s: greedy[s][0] for s in policy if isinstance(policy[s], dict) or policy[s] not in greedy[s]}
    if is_whole:
        _write_policy(draft, policy, f"In {step.title} the policy")
        draft.say("After its sweeps the values are" if step._origin.is_partial else "Its values are")
        gain_rows = [(backups.gain_name(s), draft.numerals.result(gains[s])) for s in policy if gains is not None]
        draft.show([*gain_rows[: 1 if backups.writer.has_one_gain else None], *map(backups.result_row, mdp.states)])
    for state in (s for s in states if s in switches or not is_whole):
        if not mdp.actions(state):
            backups.write_ended(state)
            continue
        backups.write_actions(state, mdp.actions(state), "" if is_whole else f"{step.title.capitalize()}. ")
        backups.write_gains(state)
        name, now = tables.label(state), policy.cell(state)
        if state in switches:
            draft.say(f"The best is {tables.label(switches[state])}, so {name} switches to it from {now}.")
        else:
            draft.say(f"No action is better than {now}, so {name} keeps it.")
    if is_whole and len(switches) < len(policy):
        draft.say(f"In no {'other ' * bool(switches)}state is there a better action.")
