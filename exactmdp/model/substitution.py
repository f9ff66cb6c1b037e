"""Values for parameters, and putting them into numbers."""

import contextlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass

import sympy

from exactmdp.algebra.arrays import Coded, objects
from exactmdp.algebra.expressions import to_sympy
from exactmdp.algebra.grammar import Number
from exactmdp.algebra.numbers import read, substitute
from exactmdp.display import printing
from exactmdp.errors import ExactMDPError, change, quote, unknown
from exactmdp.model.domain import Constraint, symbol_constraints, unmet_fact

type ParameterValues = Mapping[str | sympy.Symbol, object]


@dataclass(frozen=True)
class Assignment:
    """SymPy values by parameter name. It is inexact if one was a float with no short reading."""

    values: dict[str, sympy.Expr]
    inexact: bool = False

    def number(self, number: Number) -> Number:
        return substitute(number, self.values)

    def column(self, column: Coded, place: Callable[[int], str]) -> Coded:
        if column.table.dtype != object:
            return column
        numbers = []
        for code, number in enumerate(column.table):
            try:
                numbers.append(self.number(number))
            except ExactMDPError as error:
                error.within(f"{printing.brief(number)} has no value")
                raise error.within(place(column.first_position(code))) from None
        return column.with_table(objects(numbers))

    def constraints(
        self, assumed: Iterable[Constraint], parameters: Mapping[str, sympy.Symbol]
    ) -> tuple[Constraint, ...]:
        """What remains of the assumptions, the replaced symbols' own included. A broken one is an error."""
        replaced = [symbol for name, symbol in parameters.items() if name in self.values]
        remaining = []
        for constraint in (*assumed, *(c for symbol in replaced for c in symbol_constraints(symbol))):
            after = constraint.substitute(self.values)
            if to_sympy(after.value).free_symbols:
                remaining.append(after)
            elif after.relation() is sympy.false:
                raise ExactMDPError(
                    f"the assumption {constraint} fails; choose values that meet it, or use {change('assume')}"
                )
        for symbol in replaced:
            if fact := unmet_fact(symbol, self.values[symbol.name]):
                raise ExactMDPError(f"the symbol {symbol} was declared {fact}; choose such a value")
        return tuple(remaining)

    def __str__(self) -> str:
        return ", ".join(f"{name} = {printing.brief(value, 40)}" for name, value in self.values.items())

    @contextlib.contextmanager
    def named_in_errors(self) -> Iterator[None]:
        try:
            yield
        except ExactMDPError as error:
            raise error.within(f"with {self}") from None


def read_assignment(
    parameters: Mapping[str, sympy.Symbol], mapping: object, keywords: Mapping[str, object]
) -> Assignment:
    """Values keyed by name or by symbol. A symbol inside a value is the parameter of that name, if there is one."""
    if mapping is not None and not isinstance(mapping, Mapping):
        raise ExactMDPError(f'cannot read {quote(mapping)} as parameter values; give a mapping such as {{"p": 0.5}}')
    values, inexact = {}, False
    for key, value in (*(mapping or {}).items(), *keywords.items()):
        name = key.name if isinstance(key, sympy.Symbol) else key
        if name not in parameters:
            raise unknown("parameter", name, parameters)
        if name in values:
            raise ExactMDPError(f"parameter {quote(name)} is given twice; give it once")
        reading = read(value, f"parameter {quote(name)}")
        values[name] = to_sympy(substitute(reading.number, dict(parameters)))
        inexact |= reading.meant is None
    return Assignment(values, inexact)


def number(value: object, name: str = "number") -> sympy.Expr:
    """Any kind of number or formula as SymPy, for arithmetic while building a model.

    A float with no short reading stays a ``Float``, so that the model still counts as inexact.
    """
    reading = read(value, name)
    return to_sympy(reading.meant) if reading.meant is not None else sympy.sympify(value, strict=True)
