"""What a reader can choose to see of a model: its answer, the steps that lead there, or where a chain goes."""

import contextlib
import functools
import itertools
from collections.abc import Callable, Hashable, Iterator, Sequence

import sympy

from exactmdp.display import tables
from exactmdp.errors import BudgetError, ExactMDPError, change
from exactmdp.pages.backups import backups
from exactmdp.pages.cases import Cases
from exactmdp.pages.content import Backup, Case, Frame, Track
from exactmdp.pages.program import Program
from exactmdp.pages.sliders import domain_of
from exactmdp.results.base import Result
from exactmdp.results.evaluation import Evaluation
from exactmdp.results.solution import Solution
from exactmdp.results.traces import Trace
from exactmdp.results.values import Values
from exactmdp.teaching.equations import Writer
from exactmdp.teaching.policy_iteration import policy_iteration
from exactmdp.teaching.value_iteration import value_iteration

_MOST_ENDS = 6  # recurrent classes; with more, the chance of each is left out


@contextlib.contextmanager
def _if_answered() -> Iterator[None]:
    """Leave out a part that the library has no answer for."""
    try:
        yield
    except BudgetError:
        raise
    except ExactMDPError:
        pass


def regions_of(result: Result) -> Sequence[Result]:
    return result.regions if isinstance(result, Solution) else [result]


def _frame(cases: list[Case], title: str = "", note: str = "") -> Frame:
    return {"title": title, "note": note, "cases": cases}


def _ranking(writer: Writer) -> str:
    return "" if writer.ranks_by_q else " Actions are ranked first by the mean gain that they lead to, and then by Q."


class Tracks:
    def __init__(self, result: Result, policy: object, program: Program, sweeps: int) -> None:
        self.result, self.mdp, self.policy, self.program, self.sweeps = result, result.mdp, policy, program, sweeps
        self.cases, self.is_optimum = Cases(result.mdp, program), isinstance(result, Solution)
        self.backups: list[list[list[Backup]]] = []

    def all(self) -> list[Track]:
        if self.result._is_plain_chain:
            return list(self._of_chain())
        answer = self._answer()
        if self.result.parameters or self.mdp.horizon == 0:
            return [answer]
        stepped = []
        with _if_answered():
            stepped.append(self._sweeps())
        if self.is_optimum and self.mdp.horizon is None:
            with _if_answered():
                stepped.append(self._rounds())
        return [*stepped, answer] if self.is_optimum else [answer, *stepped]

    @functools.cached_property
    def _points(self) -> list[tuple[sympy.Eq, Result]]:
        """With one parameter, the answer at each end of a region: it may be irrational, or the values may jump."""
        if len(self.result.parameters) != 1:
            return []
        [(name, symbol)], found = self.result.parameters.items(), []
        relations = {part for region in regions_of(self.result) for part in region.condition.atoms(sympy.Rel)}
        ends = {relation.rhs for relation in relations if relation.lhs == symbol and relation.rhs.is_number}
        domain = domain_of(self.result)
        for end in sorted(ends, key=float):
            if end.is_Rational and domain.xreplace({symbol: end}) is sympy.false:
                continue
            with _if_answered():
                found.append((sympy.Eq(symbol, end, evaluate=False), self.result.at({name: end})))
        return found

    def _everywhere(self, case_of: Callable[[Result], Case]) -> list[Case]:
        found = []
        for point, result in self._points:
            with _if_answered():
                found.append(case_of(result))
                found[-1].update({"when": self.program.add(point), "region": None})
        for i, region in enumerate(regions_of(self.result)):
            found.append(case_of(region))
            found[-1]["region"] = i
        return found

    def _track(self, name: str, quantity: str, mark: str, frames: list[Frame], writer: Writer | None = None) -> Track:
        shared = None if writer is None else self._backups_of(writer)
        return {"name": name, "quantity": quantity, "mark": mark, "frames": frames, "backups": shared}

    def _backups_of(self, writer: Writer) -> int:
        if (written := backups(writer, self.program)) not in self.backups:
            self.backups.append(written)
        return self.backups.index(written)

    def _answer(self) -> Track:
        result, steps = self.result, self.result.steps_left
        writer = Writer(self.mdp, result._plan if isinstance(result, Evaluation) else None, exact=True)
        note = f"Each V in these sums is the value with {tables.count(steps - 1, 'step')} left." if steps else ""
        note = "Here g is the gain, and h the bias." + _ranking(writer) if writer.average else note
        note += " Each sum is for one jump, with the rates turned into chances and a mean time." * self.mdp.continuous
        title = "" if steps is None else f"{tables.count(steps, 'step')} left"
        frames = [_frame(self._everywhere(self.cases.of_result), title, note.strip())]
        name, mark = ("Optimum", "best") if self.is_optimum else ("Values", "taken")
        return self._track(name, result.values.title, mark, frames, writer)

    def _stepped(self, trace: Trace, count: int, note: Callable[[int], str]) -> list[Frame]:
        return [
            _frame([self.cases.of_step(step, exact=trace.exact)], step.title, note(i))
            for i, step in enumerate(trace.steps[:count])
        ]

    def _sweeps(self) -> Track:
        def note(sweep: int) -> str:
            return (
                f"Each V in these sums is from {f'sweep {sweep - 1}' if sweep > 1 else 'the start'}." if sweep else ""
            )

        horizon = self.mdp.horizon
        trace = value_iteration(self.mdp, self.sweeps if horizon is None else int(horizon), policy=self.policy)
        settled = (
            i + 2
            for i, (before, after) in enumerate(itertools.pairwise(trace))
            if horizon is None and trace.exact and dict(before.values) == dict(after.values)
        )
        frames = self._stepped(trace, next(settled, len(trace)), note)
        name, mark = ("Value iteration", "best") if self.is_optimum else ("Sweeps", "taken")
        return self._track(name, "V", mark, frames, Writer(self.mdp, None, sums=True))

    def _rounds(self) -> Track:
        trace, writer = policy_iteration(self.mdp), Writer(self.mdp, None)
        note = "Here g and h are the gain and the bias" if writer.average else "V is the value"
        frames = self._stepped(trace, len(trace), lambda _: f"{note} of this round's policy.{_ranking(writer)}")
        frames[-1]["title"] += ", optimal" if trace.converged else ", not optimal"
        return self._track("Policy iteration", trace[0].values.title, "taken", frames, writer)

    def _of_chain(self) -> Iterator[Track]:
        result = self.result
        ends = [list(part.states) for part in result.classes if part.recurrent]
        recurrent = [state for states in ends for state in states]

        def named(states: list[Hashable]) -> str:
            return ("" if len(states) == 1 else "the class of ") + tables.label(states[0])

        def track(name: str, quantity: str, read: Callable[[Result], Values]) -> Track:
            cases = self._everywhere(lambda r: self.cases.of_values(read(r), r.condition, exact=r.exact))
            return self._track(name, quantity, "", [_frame(cases)])

        def ending(states: list[Hashable]) -> Track:
            return track(f"Ending in {named(states)}", "chance", lambda r: r.hitting_probability(states))

        has_transients, is_timed = len(recurrent) < len(self.mdp.states), self.mdp.definition.durations is not None
        if has_transients and 1 < len(ends) <= _MOST_ENDS:
            yield from map(ending, ends)
        is_absorbed = has_transients and len(recurrent) == len(ends) <= _MOST_ENDS
        if (len(ends) == 1 or self.mdp.initial is not None) and not is_absorbed:
            yield track("Stationary distribution", "share", lambda r: r.stationary_distribution)
        elif not has_transients:
            raise ExactMDPError(f"the chain's long run depends on where it starts; say where with {change('initial')}")
        if has_transients:
            goal = "absorption" if len(recurrent) == len(ends) else "a recurrent state"
            unit = "time" if is_timed else "steps"
            yield track(f"{unit.capitalize()} to {goal}", unit, lambda r: r.hitting_time(recurrent))
        if self.mdp.initial is not None and not result.parameters and not is_timed:
            cases = (self.cases.of_values(result.distribution(n), exact=result.exact) for n in range(self.sweeps + 1))
            yield self._track("Step by step", "chance", "", [_frame([c], f"step {n}") for n, c in enumerate(cases)])
