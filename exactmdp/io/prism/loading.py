"""``from_prism``: the user's constants go in, and the query becomes the MDP's options."""

import dataclasses
import os
import re
from collections.abc import Mapping
from fractions import Fraction
from pathlib import Path

import sympy
from flint import fmpq

from exactmdp.algebra.arrays import Coded
from exactmdp.algebra.expressions import to_sympy
from exactmdp.algebra.numbers import read, read_number, substitute
from exactmdp.budget import spend, watched
from exactmdp.errors import ExactMDPError, quote, unknown
from exactmdp.io.prism.building import build
from exactmdp.io.prism.explicit import Listed, build_listed, conditions_in, read_listed
from exactmdp.io.prism.expressions import Value
from exactmdp.io.prism.jani import list_jani
from exactmdp.io.prism.program import steps_of, write_program
from exactmdp.io.prism.queries import model_for
from exactmdp.io.prism.scope import Scope, constant_type
from exactmdp.io.prism.syntax import Node, declaration, parse_model, parse_query
from exactmdp.io.text import as_path, read_text
from exactmdp.model.mdp import MDP
from exactmdp.worker import WorkerDiedError, in_worker

type Formulas = dict[str, sympy.Expr]


@watched("building")
def from_prism(
    path: str | os.PathLike[str],
    query: str,
    *,
    constants: Mapping[str, object] | None = None,
    assume: object = (),
    normalize: bool = False,
) -> MDP:
    """The model for which ``solve(...).initial_value`` is PRISM's answer to the query. It needs the ``prism`` extra.

    Parameters
    ----------
    path
        A ``dtmc`` or an ``mdp``: in the PRISM language or JANI, or listed in full in a ``.drn`` or ``.tra`` file. With
        several initial states the model has no ``initial``; read ``.values``.
    query
        ``P=?`` of ``F``, ``U`` or ``G``, with or without ``<=k``, or of ``X``; ``S=?``; or ``R{"name"}=?`` of ``F``,
        ``C``, ``C<=k``, ``I=k`` or ``S``. An MDP needs ``min`` or ``max``. As in PRISM, a policy that may miss the
        target has the expected reward ``oo``.
    constants
        Values for undefined constants, and for those that only the query has. Those that are left become parameters.
    assume
        Inequalities on the parameters.
    normalize
        Whether to scale each command's probabilities to sum to 1. A JANI model's must do so already.
    """
    file = as_path(path)
    if file.suffix.lower() in (".drn", ".tra", ".jani"):
        mdp, formulas = _from_listed(file, query, constants, normalize)
    else:
        mdp, formulas = _from_program(file, query, constants, normalize)
    if formulas := {name: value for name, value in formulas.items() if name in mdp.parameters}:
        mdp = mdp.subs(formulas)
    return mdp.replace(assume=assume) if assume else mdp


def _list_jani(file: Path, query: str, constants: object) -> tuple[Listed, dict[str, object]]:
    """Also the constants that are left: formulas, and those that are only a step bound."""
    if constants is not None and not isinstance(constants, Mapping):
        raise ExactMDPError(f'constants: cannot read {quote(constants)}; give a mapping such as {{"N": 4}}')
    question, text, fixed, left = parse_query(query, "dtmc"), read_text(file), {}, {}
    for name, value in (constants or {}).items():
        is_bool = str(value).lower() in ("true", "false")
        number = str(value).lower() if is_bool else read_number(value, f"constant {quote(name)}")
        if isinstance(number, sympy.Basic) or name == question.steps:
            left[name] = value
        if not isinstance(number, sympy.Basic) and (name != question.steps or f'"{name}"' in text):
            fixed[name] = str(number)
    try:
        conditions = conditions_in(question.safe) + conditions_in(question.target)
        listing, holding = in_worker(list_jani, text, fixed, conditions, on_wait=spend)
    except ExactMDPError as error:
        raise error.within(str(file)) from None
    listed = read_listed(file, listing)
    listed.labels |= holding
    return listed, left


def _from_listed(file: Path, query: str, constants: object, normalize: bool) -> tuple[MDP, Formulas]:
    if file.suffix.lower() == ".jani":
        listed, constants = _list_jani(file, query, constants)
    else:
        listed = read_listed(file)
    question, place = parse_query(query, listed.model_type), f"query {quote(query)}"
    items = _of_query([], constants, query)
    own = {str(item.children[-2]) for item in items}
    given = dict(constants) if isinstance(constants, Mapping) else {}
    scope = Scope(str(file), _constants(items, {name: given.pop(name) for name in own} if given else constants)[0])
    scope.query = place
    for item in items:
        scope.declare(item.children[-2], item, {})
    with scope.at(None):
        built = build_listed(listed, question)
    steps = steps_of(question, scope)
    try:
        mdp = model_for(built, listed.model_type, question, steps, normalize=normalize)
    except ExactMDPError as error:
        raise error.within(str(file)) from None
    return mdp.subs(given) if given else mdp, {}


def _from_program(file: Path, query: str, constants: object, normalize: bool) -> tuple[MDP, Formulas]:
    model_type, items = parse_model(read_text(file).replace("\r\n", "\n").replace("\r", "\n"), str(file))
    question = parse_query(query, model_type)
    items += _of_query(items, constants, query)
    values, formulas, inexact = _constants(items, constants)
    program = write_program(str(file), model_type, items, values, question, f"query {quote(query)}", normalize)
    try:
        built = in_worker(build, program._replace(irrationals={}), on_wait=spend)
    except WorkerDiedError as error:
        raise ExactMDPError(f"{file}: while Storm built it, {error}") from None
    if program.irrationals:

        def filled_in(column: Coded) -> Coded:
            return column.map(lambda text: substitute(read_number(text), dict(program.irrationals)))

        columns = {name: filled_in(getattr(built.store, name)) for name in ("probabilities", "rewards")}
        built = built._replace(store=dataclasses.replace(built.store, **columns))  # type: ignore[arg-type]
    return model_for(built, model_type, question, program.steps, inexact=inexact), formulas


def _of_query(items: list[Node], given: object, query: str) -> list[Node]:
    """Declarations for the constants that the query names and the model does not."""
    words = set(re.findall(r"[A-Za-z_]\w*", re.sub(r'"[^"]*"', "", query), re.ASCII))
    words -= {str(item.children[-2]) for item in items if item.data == "constant"}

    def type_of(name: str, value: object) -> str:
        if str(value).lower() in ("true", "false"):
            return "bool"
        return "int" if to_sympy(read_number(value, f"constant {quote(name)}")).is_Integer else "double"

    pairs = given.items() if isinstance(given, Mapping) else ()
    return [declaration(name, type_of(name, value)) for name, value in pairs if name in words]


def _constants(items: list[Node], given: object) -> tuple[dict[str, Value], Formulas, bool]:
    """The values that go in at once, the formulas that go in afterwards, and whether a float had no short reading."""
    if given is not None and not isinstance(given, Mapping):
        raise ExactMDPError(f'constants: cannot read {quote(given)}; give a mapping such as {{"N": 4}}')
    declared = {str(item.children[-2]): item for item in items if item.data == "constant"}
    types = {name: constant_type(item) for name, item in declared.items() if item.children[-1] is None}
    values: dict[str, Value] = {}
    formulas, inexact = {}, False
    for name, value in (given or {}).items():
        place = f"constant {quote(name)}"
        if name not in types:
            if name in declared:
                raise ExactMDPError(f"{place} has a value in the file; remove that value there, or leave it out here")
            raise unknown("undefined constant", name, types)
        if types[name] == "bool":
            if str(value).lower() not in ("true", "false"):
                raise ExactMDPError(f"{place} is a bool, and {quote(value)} is not; give true or false")
            values[name] = str(value).lower() == "true"
            continue
        reading = read(value, place)
        number, inexact = reading.number, inexact or reading.meant is None
        if types[name] == "int" and not (isinstance(number, fmpq) and number.q == 1):
            raise ExactMDPError(f"{place} is an int, and {quote(value)} is not; give a whole number")
        if isinstance(number, fmpq):
            values[name] = Fraction(int(number.p), int(number.q))
        else:
            formulas[name] = to_sympy(number)
    return values, formulas, inexact
