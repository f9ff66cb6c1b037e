"""Storm's part: from a program to arrays. It runs in a worker process, so it imports as little as it can."""

import re
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from exactmdp.algebra.arrays import Array, Coded, mask_of, objects, offsets, row_numbers
from exactmdp.errors import ExactMDPError
from exactmdp.extras import require
from exactmdp.model.store import Store

type Storm = Any  # stormpy, or one of its objects

MARK = "u_"  # before each of the user's names, to keep them apart from ours and from Storm's reserved words
_WORDINGS = (
    (
        r"Probabilities do not sum to one for command '(.*);' \(actually sum to (.*)\)",
        r"the probabilities of \1 sum to \2, not 1; write rounded decimals as fractions, or normalize them",
    ),
    (
        r"The update .* out-of-bounds value \((.*)\) for the variable '(.*)'",
        r"an update sets \2 to \1, which is out of bounds; widen its range, or guard the command",
    ),
    (
        r"Substitution yielding negative probabilities in '(.*)'",
        r"the probability \1 is negative; it must lie in [0, 1]",
    ),
)


class Line(str):
    """Text that names a line of a file, with its number."""

    number: int


def placed(error: ExactMDPError, place: str) -> ExactMDPError:
    """The error with the place before its message, and with its ``line`` if the place is one."""
    error.line = place.number if isinstance(place, Line) else None
    return error.within(place)


def line_place(file: str, number: int) -> Line:
    line = Line(f"{file}, line {number}")
    line.number = number
    return line


class Cause(NamedTuple):
    """Why an expression has no value."""

    what: str
    fix: str
    place: str = ""

    def error(self, detail: str = "") -> ExactMDPError:
        error = ExactMDPError(f"{self.what}{detail}; {self.fix}")
        return placed(error, self.place) if self.place else error


class Program(NamedTuple):
    """Text with the labels ``target``, ``ended`` and ``fault0``, ..., and at most one reward structure, ``paid``."""

    text: str
    places: Sequence[str]  # where each line comes from; the first is the file
    variables: Sequence[str]
    faults: Sequence[Cause]  # by fault label
    parametric: bool
    steps: int | None
    irrationals: Mapping[str, object]  # the constants that stand in the text as parameters


class Built(NamedTuple):
    store: Store
    initial: Sequence[int]
    target: Array
    ended: Array


def build(program: Program) -> Built:
    model, parsed = _explore(program)
    states = _state_names(program.variables, parsed, model)

    def labelled(label: str) -> Array:
        return mask_of(np.fromiter(model.labeling.get_states(label), np.int64), model.nr_states)

    for number, cause in enumerate(program.faults):
        if (flagged := labelled(f"fault{number}")).any():
            raise cause.error(f", in the state {states[flagged.argmax()]}")
    if not len(model.initial_states):
        raise ExactMDPError(f"{program.places[0]}: it has no initial state; widen its init block")
    ended = labelled("ended")
    return Built(_store(model, states).without_choices_of(ended), list(model.initial_states), labelled("target"), ended)


def _unmarked(text: str) -> str:
    """Storm's text with the user's own names."""
    return re.sub(rf"\b{MARK}", "", text)


def _explore(program: Program) -> tuple[Storm, Storm]:
    storm = require("stormpy", "prism")
    storm.developer.set_log_level(storm.developer.LogLevel.OFF)
    try:
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "model.prism").write_text(program.text, encoding="ascii")
            parsed = storm.parse_prism_program(Path(folder, "model.prism"), prism_compatibility=True, simplify=False)
        [question] = storm.parse_properties('Pmax=? [F "ended"]', parsed)
        options = storm.BuilderOptions([question.get_raw_formula()])  # it does not explore past those states
        options.set_exploration_checks()  # without it, a bad row sum or a variable out of range goes unnoticed
        options.set_build_state_valuations()
        options.set_build_choice_labels()
        options.set_build_all_labels()
        options.set_build_all_reward_models()
        numbers = storm.RationalFunction if program.parametric else storm.Rational
        return storm.build_model[numbers](parsed, options=options), parsed
    except (RuntimeError, storm.exceptions.StormError) as error:
        cause, place = re.sub(r"^\w+Exception: ", "", str(error)), program.places[0]
        if line := re.match(r"Error in .*?, line (\d+): ", cause):
            cause, place = cause[line.end() :], program.places[int(line[1]) - 1]
        cause = " ".join(_unmarked(cause).split()).rstrip(".")
        ours = (found.expand(wording) for pattern, wording in _WORDINGS if (found := re.match(pattern, cause)))
        raise placed(ExactMDPError(next(ours, f"{cause}; PRISM does not allow that, so change it")), place) from None


def _store(model: Storm, states: tuple[str, ...]) -> Store:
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
    for structure in model.reward_models.values():
        if structure.has_state_rewards:
            rewards = Coded.of(map(str, structure.state_rewards))[row_numbers(first)]
        if structure.has_state_action_rewards:
            rewards = rewards.combine(Coded.of(map(str, structure.state_action_rewards)), lambda a, b: a + " + " + b)
    return Store(
        states=states,
        first=first,
        actions=_action_names(model.choice_labeling, first),
        starts=starts,
        targets=np.array(targets, dtype=np.int32),
        probabilities=Coded.of(probabilities).map(_unmarked),
        rewards=rewards.map(_unmarked),
        rewards_by_entry=False,
    )


def _state_names(variables: Sequence[str], parsed: Storm, model: Storm) -> tuple[str, ...]:
    """Each state as the PRISM expression that picks it out, such as ``x=2 & done=false``."""

    def column(name: str) -> Array:
        variable = parsed.expression_manager.get_variable(MARK + name)
        values = Coded.of(model.state_valuations.get_values_states(variable))
        return values.map(lambda value: f"{name}={str(value).lower()}").dense()

    return tuple(map(" & ".join, zip(*map(column, variables), strict=True))) or ("true",) * model.nr_states


def _action_names(labeling: Storm, first: Array) -> Coded:
    """The command's label. Where that is missing or repeated, ``#`` and the choice's number in its state follow."""
    labels = sorted(label for label in labeling.get_labels() if label.startswith(MARK))
    codes = np.zeros(first[-1], dtype=np.int64)
    for code, label in enumerate(labels, 1):
        codes[np.fromiter(labeling.get_choices(label), np.int64)] = code
    owners = row_numbers(first).astype(np.int64)
    _, group, sizes = np.unique(owners * (len(labels) + 1) + codes, return_inverse=True, return_counts=True)
    numbers = np.where((codes == 0) | (sizes[group] > 1), np.arange(len(codes)) - first[owners] + 1, 0)
    suffixes = Coded(objects(f"#{k}" if k else "" for k in range(numbers.max() + 1)), numbers)
    return Coded(objects(["", *map(_unmarked, labels)]), codes).combine(suffixes, np.add)
