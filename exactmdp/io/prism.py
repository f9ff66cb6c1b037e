"""A PRISM model and a query, as one MDP whose value at the start is the query's answer. Storm builds the states."""

from __future__ import annotations

import contextlib
import dataclasses
import re
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from flint import fmpq

from exactmdp.algebra import printing
from exactmdp.algebra.arrays import Array, Coded, mask_of, objects, offsets, row_numbers
from exactmdp.algebra.expressions import to_sympy
from exactmdp.algebra.numbers import read
from exactmdp.errors import ExactMDPError, listing, quote, unknown
from exactmdp.extras import require
from exactmdp.io.isolation import isolated
from exactmdp.io.text import as_path, read_text
from exactmdp.model.assembly import probability_constraints
from exactmdp.model.graph import Graph
from exactmdp.model.mdp import MDP
from exactmdp.model.store import Store

_QUERIES = 'ask P=? [F target], P=? [safe U target] or R{"name"}=? [F target], with min or max for an MDP'


def from_prism(path: Any, query: str, *, constants: Mapping[str, Any] | None = None, assume: Any = ()) -> MDP:
    """The model for which ``solve(...).initial_value`` is PRISM's answer to the query. It needs the ``prism`` extra.

    Parameters
    ----------
    path
        A ``dtmc`` or an ``mdp`` in the PRISM language, with one initial state.
    query
        ``P=? [F target]``, ``P=? [safe U target]`` or ``R{"name"}=? [F target]``, with ``min`` or ``max`` for an MDP.
        As in PRISM, a policy that may miss the target has the expected reward ``oo``.
    constants
        Values for undefined constants. Those that are left become parameters.
    assume
        Inequalities on the parameters.
    """
    storm, file = require("stormpy", "prism"), as_path(path)
    text = read_text(file).replace("\r\n", "\n").replace("\r", "\n")
    # Storm ends its process on a division by zero.
    store, options, formulas, inexact = isolated(lambda: _translate(storm, file, text, query, constants), str(file))
    mdp = MDP.from_store(store, options, inexact=inexact)
    if formulas := {name: value for name, value in formulas.items() if name in mdp.parameters}:
        mdp = mdp.subs(formulas)
    if assume:
        mdp = mdp.replace(assume=assume)
    if mdp.parameters and mdp.objective == "max" and options["state_rewards"] is None:
        # The endless loops were found on the graph, which a probability of 0 would change.
        positive = probability_constraints([mdp.definition.store.probabilities], strict=True)
        mdp = mdp.replace(assume=(*mdp.definition.assume, *positive))
    return mdp


def _translate(
    storm: Any, file: Path, text: str, query: str, constants: Any
) -> tuple[Store, dict[str, Any], dict[str, Any], bool]:
    storm.developer.set_log_level(storm.developer.LogLevel.OFF)  # it would log to stdout, where results belong
    with tempfile.TemporaryDirectory() as folder, _reported(storm, str(file), "mend the model"):
        copy = Path(folder, "model.prism")  # Storm reads only plain UTF-8
        copy.write_text(text, encoding="utf-8")
        program = storm.parse_prism_program(copy, prism_compatibility=True, simplify=False)
    if program.model_type.name not in ("DTMC", "MDP"):
        raise ExactMDPError(f"{file}: it is a {program.model_type.name.lower()}; only a dtmc or an mdp can be solved")
    values, formulas, inexact = _constants(storm, program, constants)
    with _reported(storm, f"query {quote(query)}", f"check its names, and {_QUERIES}"):
        program, [question] = storm.instantiate_constants(program, values, _question(storm, program, query))
    _check_defined(program, question, file)
    formula = question.get_raw_formula()
    with _reported(storm, str(file), "mend the model or the query"):
        return *_problem(storm, program, _build(storm, program, formula), formula), formulas, inexact


@contextlib.contextmanager
def _reported(storm: Any, place: str, fix: str) -> Iterator[None]:
    try:
        yield
    except (RuntimeError, UnicodeError, storm.exceptions.StormError) as error:
        cause = " ".join(re.sub(r"^\w+Exception: |in file \S+|\^\s*$", "", str(error)).split()).rstrip(".")
        raise ExactMDPError(f"{place}: {cause}; {fix}") from None


def _constants(storm: Any, program: Any, given: Any) -> tuple[dict[str, Any], dict[str, Any], bool]:
    """The values that Storm takes, the formulas that go in afterwards, and whether a float had no short reading."""
    if given is not None and not isinstance(given, Mapping):
        raise ExactMDPError(f'constants: cannot read {quote(given)}; give a mapping such as {{"N": 4}}')
    kinds = {constant.name: constant.type for constant in program.get_undefined_constants()}
    values: dict[str, Any] = {}
    formulas, inexact = {}, False
    for name, value in (given or {}).items():
        place = f"constant {quote(name)}"
        if name not in kinds:
            if isinstance(name, str) and program.has_constant(name):
                raise ExactMDPError(f"{place} has a value in the file; remove that value there, or leave it out here")
            raise unknown("undefined constant", name, kinds)
        if kinds[name].is_boolean:
            if str(value).lower() not in ("true", "false"):
                raise ExactMDPError(f"{place} is a bool, and {quote(value)} is not; give true or false")
            values[name] = str(value).lower() == "true"
            continue
        reading = read(value, place)
        number, inexact = reading.number, inexact or reading.meant is None
        if kinds[name].is_integer:
            if not isinstance(number, fmpq) or number.q != 1 or number.p.bit_length() > 63:
                raise ExactMDPError(f"{place} is an int, and {quote(value)} is not; give a whole number of 64 bits")
            values[name] = int(number.p)
        elif isinstance(number, fmpq):
            values[name] = storm.Rational(printing.text(number))
        else:
            formulas[name] = to_sympy(number)
    return values, formulas, inexact


def _question(storm: Any, program: Any, query: Any) -> Any:
    """The parsed query, if it is one that can be answered."""

    def refusal(cause: str) -> ExactMDPError:
        return ExactMDPError(f"query {quote(query)}: {cause}; {_QUERIES}")

    questions = storm.parse_properties(query, program) if isinstance(query, str) else []
    if len(questions) != 1:
        raise refusal("it is not one query")
    formula = questions[0].get_raw_formula()
    if re.search(r"\bfilter\s*\(", query):
        raise refusal("filters are not supported, and .values holds every state's answer")
    if not isinstance(formula, (storm.logic.ProbabilityOperatorFormula, storm.logic.RewardOperatorFormula)):
        raise refusal("only the P and R operators are supported")
    if formula.has_bound:
        raise refusal("it compares with a threshold, where =? is needed")
    if type(formula.subformula) not in (storm.logic.EventuallyFormula, storm.logic.UntilFormula):
        raise refusal("only F and U without a step bound are supported")
    for part in _operands(formula):
        if not isinstance(part, storm.logic.StateFormula) or "[" in re.sub(r'"[^"]*"', "", str(part)):
            raise refusal("nested operators are not supported")
    if program.model_type.name == "MDP" and not formula.has_optimality_type:
        raise refusal("the model is an MDP, so the answer depends on the policy")
    return questions[0]


def _operands(formula: Any) -> list[Any]:
    """The target, after the condition on the way to it if there is one."""
    path = formula.subformula
    return [path.subformula] if hasattr(path, "subformula") else [path.left_subformula, path.right_subformula]


def _check_defined(program: Any, question: Any, file: Path) -> None:
    undefined = [constant.name for constant in program.get_undefined_constants()]
    in_query = sorted(variable.name for variable in question.get_undefined_constants())
    if in_query or not program.undefined_constants_are_graph_preserving:
        whole = [c.name for c in program.get_undefined_constants() if not c.type.is_rational]
        names = in_query or whole or undefined
        raise ExactMDPError(
            f"{file}: the states or the target depend on undefined constants, among {listing(names)}; "
            f'only probabilities and rewards can have parameters, so give values, as in constants={{"{names[0]}": 2}}'
        )


def _build(storm: Any, program: Any, formula: Any) -> Any:
    options = storm.BuilderOptions([formula])
    options.set_exploration_checks()  # without it, a bad row sum or a variable out of range goes unnoticed
    options.set_build_state_valuations()
    options.set_build_choice_labels()
    if isinstance(formula, storm.logic.RewardOperatorFormula):
        names = [structure.name for structure in program.reward_models]
        if not names:
            raise ExactMDPError("the query asks for a reward, and the model has none; add a rewards block")
        if not formula.has_reward_model_name():
            options.set_build_all_reward_models()
        elif formula.reward_name not in names:
            raise unknown("reward structure", formula.reward_name, names)
    kind = storm.RationalFunction if program.has_undefined_constants else storm.Rational
    model = storm.build_model[kind](program, options=options)
    if len(model.initial_states) != 1:
        raise ExactMDPError(f"the model has {len(model.initial_states)} initial states; narrow its init block to one")
    return model


def _problem(storm: Any, program: Any, model: Any, formula: Any) -> tuple[Store, dict[str, Any]]:
    *safe, target = (
        _flags(storm.model_checking(model, part).get_truth_values_vector(), model.nr_states)
        for part in _operands(formula)
    )
    ended = target | ~safe[0] if safe else target
    for_reward = isinstance(formula, storm.logic.RewardOperatorFormula)
    chain = program.model_type.name == "DTMC"
    minimises = for_reward if chain else formula.optimality_type == storm.logic.OptimizationDirection.MINIMIZE
    structure = None
    if for_reward:
        name = formula.reward_name if formula.has_reward_model_name() else program.reward_models[0].name
        structure = model.reward_models[name]
    store = _store(program, model, structure).without_choices_of(ended)
    if for_reward and not minimises:
        store = _with_endless_reward(store)
    return store, {
        "discount": 1,
        "objective": "min" if minimises else "max",
        "criterion": "shortest_path" if for_reward and minimises else "total",
        "terminal": [store.states[i] for i in np.flatnonzero(ended).tolist()],
        "initial": store.states[model.initial_states[0]],
        "state_rewards": None if for_reward else Coded(objects([0, 1]), target.astype(np.int32)),
    }


def _with_endless_reward(store: Store) -> Store:
    """Missing the target is worth oo, so every action that can be part of a loop without end pays 1."""
    ended = store.first[:-1] == store.first[1:]
    # The graph marks the end of the process by a choice with no entries.
    places = store.first[:-1][ended]
    starts = np.insert(store.starts, places, store.starts[places])
    _, staying = Graph(offsets(np.diff(store.first) + ended), starts, store.targets).end_components()
    codes = np.where(staying[np.diff(starts) > 0], len(store.rewards.table), store.rewards.indices)
    return dataclasses.replace(store, rewards=Coded(objects([*store.rewards.table, 1]), codes))


def _flags(bits: Any, count: int) -> Array:
    return mask_of(np.fromiter(bits, np.int64), count)


def _store(program: Any, model: Any, structure: Any) -> Store:
    matrix = model.transition_matrix
    first = np.arange(model.nr_states + 1)
    if model.is_nondeterministic_model:
        first = np.array(model.nondeterministic_choice_indices)
    targets, probabilities = [], []
    for entry in matrix:
        targets.append(entry.column)
        probabilities.append(str(entry.value))
    starts = offsets(np.fromiter(map(len, map(matrix.get_row, range(matrix.nr_rows))), np.int64))
    rewards = Coded(objects(["0"]), np.zeros(matrix.nr_rows, dtype=np.int32))
    if structure is not None and structure.has_state_rewards:
        rewards = Coded.of(map(str, structure.state_rewards))[row_numbers(first)]
    if structure is not None and structure.has_state_action_rewards:
        rewards = rewards.combine(Coded.of(map(str, structure.state_action_rewards)), lambda a, b: a + " + " + b)
    return Store(
        states=_state_names(program, model.state_valuations, model.nr_states),
        first=first,
        actions=_action_names(model.choice_labeling, first),
        starts=starts,
        targets=np.array(targets, dtype=np.int32),
        probabilities=Coded.of(probabilities),
        rewards=rewards,
        rewards_by_entry=False,
    )


def _state_names(program: Any, valuations: Any, count: int) -> tuple[str, ...]:
    """Each state as the PRISM expression that picks it out, such as ``x=2 & done=false``."""
    declared = [*program.global_integer_variables, *program.global_boolean_variables]
    declared += [v for module in program.modules for v in (*module.integer_variables, *module.boolean_variables)]
    columns = [
        Coded.of(valuations.get_values_states(v.expression_variable))
        .map(lambda value, name=v.name: f"{name}={str(value).lower()}")  # type: ignore[misc]
        .dense()
        for v in declared
    ]
    return tuple(map(" & ".join, zip(*columns, strict=True))) or ("true",) * count


def _action_names(labeling: Any, first: Array) -> Coded:
    """The command's label. Where that is missing or repeated, ``#`` and the choice's number in its state follow."""
    labels = sorted(labeling.get_labels())
    codes = np.zeros(first[-1], dtype=np.int64)
    for code, label in enumerate(labels, 1):
        codes[np.fromiter(labeling.get_choices(label), np.int64)] = code
    owners = row_numbers(first).astype(np.int64)
    _, group, sizes = np.unique(owners * (len(labels) + 1) + codes, return_inverse=True, return_counts=True)
    numbers = np.where((codes == 0) | (sizes[group] > 1), np.arange(len(codes)) - first[owners] + 1, 0)
    suffixes = Coded(objects(f"#{k}" if k else "" for k in range(numbers.max() + 1)), numbers)
    return Coded(objects(["", *labels]), codes).combine(suffixes, np.add)
