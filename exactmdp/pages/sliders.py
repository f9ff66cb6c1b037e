"""Each parameter's range, step and starting value, and what marks its slider."""

import math
import re
from collections.abc import Iterator, Mapping

import sympy
from sympy.logic.boolalg import Boolean

from exactmdp.algebra.constants import to_float
from exactmdp.display import printing, tables
from exactmdp.errors import ExactMDPError, advice, quote, unknown
from exactmdp.model.domain import conjunction
from exactmdp.model.substitution import number
from exactmdp.pages import typesetting
from exactmdp.pages.content import Mark, Ref, Slider
from exactmdp.pages.program import Program
from exactmdp.plot.ranges import default_range, given_range
from exactmdp.results.base import Result
from exactmdp.results.solution import Solution

_STOPS = 100  # a slider has from this many to five times as many
_SHARES = (0.8, 0.6, 0.9, 0.7, 0.4, 0.3, 0.2, 0.1, 0.5)  # of a range; unequal, to start off the borders of symmetry
_LARGEST = 1e100  # the script places things in floats

type Point = dict[str, sympy.Rational]
type Range = tuple[sympy.Rational, sympy.Rational]


def domain_of(result: Result) -> Boolean:
    """The model's, and the policy's."""
    return conjunction(result.mdp.domain, result._domain.condition)


def allowed(result: Result, program: Program) -> Ref:
    """The domain, with what each symbol was declared to be."""
    parts = [program.add(domain_of(result))]
    for symbol in result.parameters.values():
        multiple = symbol / 2 if symbol.is_even else (symbol + 1) / 2 if symbol.is_odd else symbol
        parts += [program.node(("whole", program.add(multiple)))] if symbol.is_integer else []
        parts += [program.add(sympy.Ne(symbol, 0, evaluate=False))] if symbol.is_nonzero else []
    return program.node(("and", *parts))


def _by_name(given: object, result: Result, place: str, example: str) -> dict[str, object]:
    if given is not None and not isinstance(given, Mapping):
        raise ExactMDPError(f"{place}: cannot read {quote(given)}; give {{name: {example}}}")
    found = {str(name): value for name, value in (given or {}).items()}
    for name in found.keys() - result.parameters.keys():
        raise unknown("parameter", name, result.parameters, place)
    return found


def _fraction(value: object, place: str) -> sympy.Rational:
    if not (found := number(value, place)).is_Rational or abs(found) > _LARGEST:
        raise ExactMDPError(f"{place}: a slider cannot stand at {quote(value)}; give a decimal or a fraction")
    return found


def _round_unit(size: float) -> sympy.Rational:
    """The greatest of 1, 2 or 5 times a power of ten that is within the size."""
    power = sympy.Integer(10) ** math.floor(math.log10(size) + 1e-9)
    return next(k * power for k in (5, 2, 1) if k * power <= size * (1 + 1e-6))


def _changes(left: Result, right: Result) -> str:
    """At the first step that has any."""
    for steps in [None] if left.steps_left is None else range(left.steps_left, 0, -1):
        before, after = (side.policy if steps is None else side.stage(steps).policy for side in (left, right))
        when = "" if steps == left.steps_left else f" with {tables.count(steps or 0, 'step')} left"
        if len(changed := [state for state in before if before[state] != after[state]]) > 1:
            return f"The policy changes in {tables.count(len(changed), 'state')}{when}."
        for state in changed:
            return f"In {tables.label(state)}{when}, {before.cell(state)} gives way to {after.cell(state)}."
    return ""


class Sliders:
    def __init__(self, result: Result, ranges: object, at: object) -> None:
        self.result, self.domain = result, domain_of(result)
        self.place = advice("ranges", "--range")
        starts = _by_name(at, result, place := advice("at", "--at"), "value")
        self.given = {name: _fraction(value, f"{place}, {name}") for name, value in starts.items()}
        self.regions = result.regions if isinstance(result, Solution) and result.parameters else ()
        self.breakpoints = result.breakpoints if isinstance(result, Solution) and len(result.parameters) == 1 else ()
        limits = _by_name(ranges, result, self.place, "(low, high)")
        self.ranges = {
            name: self._given_range(name, limits[name]) if name in limits else self._default_range(name)
            for name in result.parameters
        }
        self.start = self._start()

    def _given_range(self, name: str, limits: object) -> Range:
        given_range(limits, place := f"{self.place}, {name}")
        assert isinstance(limits, (tuple, list))
        low, high = (_fraction(end, place) for end in limits)
        if not float(high) - float(low) > 1e-9 * float(max(abs(low), abs(high))):
            raise ExactMDPError(f"{place}: {quote(limits)} is too narrow for a slider; widen it")
        return low, high

    def _default_range(self, name: str) -> Range:
        points = self.breakpoints or [region.sample[name] for region in self.regions if name in region.sample]
        points = [*points, self.given[name]] if name in self.given else points
        low, high = default_range(self.domain, name, list(map(to_float, points)))
        unit = _round_unit((high - low) / 5)
        return math.floor(low / float(unit) + 1e-9) * unit, math.ceil(high / float(unit) - 1e-9) * unit

    def _step(self, name: str) -> sympy.Rational:
        low, high = self.ranges[name]
        step = _round_unit(float(high - low) / _STOPS)
        return max(step, sympy.S.One) if self.result.parameters[name].is_integer else step

    def _candidates(self) -> Iterator[Point]:
        for turn in range(len(_SHARES)):
            point = {}
            for i, (name, (low, high)) in enumerate(self.ranges.items()):
                share = _SHARES[(turn + i) % len(_SHARES)] if len(self.ranges) > 1 else _SHARES[turn - 1]
                unit = max(self._step(name), _round_unit(float(high - low) / 10))
                point[name] = round(float(low + (high - low) * share) / float(unit)) * unit
            yield point
        yield from (region.sample for region in self.regions)
        for trial in self.result._domain.trial_points():
            yield {name: sympy.Rational(int(x.p), int(x.q)) for name, x in trial.items()}

    def _start(self) -> Point:
        """The values given, and for the rest round ones within the ranges and the domain."""
        symbols = self.result.parameters
        for candidate in self._candidates():
            point = candidate | self.given
            is_within = all(low <= point[n] <= high for n, (low, high) in self.ranges.items() if n not in self.given)
            holds = self.domain.xreplace({symbols[name]: x for name, x in point.items()})
            if is_within and holds in (True, sympy.true) and self.result._domain.admits(point):
                return point
        raise ExactMDPError(
            f"found no point to start from where {printing.brief(self.domain, 200)}; "
            f"give {self.place} that reach there, or such a point in {advice('at=', '--at')}"
        )

    def written(self, program: Program, conditions: list[Ref]) -> list[Slider]:
        """``conditions`` are those of the regions."""
        marks: list[Mark] = [
            {"value": program.add(x), "formula": typesetting.value(x), "changes": _changes(*self.regions[i : i + 2])}
            for i, x in enumerate(self.breakpoints)
        ]
        borders = program.borders(conditions if len(conditions) > 1 else [])
        return [
            {
                "name": name,
                "text": typesetting.with_greek(re.sub(r"[\\{}]", "", name)),
                "label": typesetting.value(self.result.parameters[name]),
                "low": str(low),
                "high": str(high),
                "step": str(self._step(name)),
                "start": str(self.start[name]),
                "marks": marks,
                "borders": own,
            }
            for (name, (low, high)), own in zip(self.ranges.items(), borders, strict=True)
        ]
