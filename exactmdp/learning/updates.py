"""The working of a learner: each update, with the numbers put in."""

from collections.abc import Hashable

import sympy

from exactmdp.checking.report import subject_of
from exactmdp.display import tables
from exactmdp.display.formulas import Formula
from exactmdp.errors import ExactMDPError, unknown
from exactmdp.learning.estimates import Estimates, Key, Update
from exactmdp.teaching.arithmetic import Term, equals, extreme, negative, times, total, typed
from exactmdp.teaching.equations import Unknown
from exactmdp.teaching.explanation import write
from exactmdp.teaching.working import NO_LEFT, Draft, TooLong


def _moved(old: Term, size: Term, reward: Term, discount: Term | None, ahead: list[Term]) -> Term:
    """old + size (reward + discount ahead - old)"""
    following = extreme("max", ahead) if ahead else Term(Formula("0"))
    target = [reward, following if discount is None else times(discount, following)]
    return total([old, times(size, total([*target, negative(old)]))])


def _letter(key: Key) -> str:
    return "VQ"[len(key) - 1]


def _write_update(draft: Draft, update: Update, discount: sympy.Expr | float) -> None:
    def name(key: Key) -> Term:
        return Term(draft.notation.of(None, _letter(key), *key))

    def constant(value: sympy.Expr | float) -> Term:
        return draft.numerals.one(value) if isinstance(value, float) else typed([value])[0]

    size, reward = constant(update.step_size), constant(update.reward)
    factor = None if discount == 1 else constant(discount)
    old, *ahead = draft.numerals.alike([update.old, *update.ahead.values()])
    rule = _moved(name(update.key), size, reward, factor, list(map(name, update.ahead)))
    numbers = _moved(old, size, reward, factor, ahead)
    result = draft.numerals.result(update.new, after_rounding=numbers.is_rounded)
    arrow = Formula("← ", r"\leftarrow ")
    draft.show([(name(update.key).written, arrow + rule.written), (NO_LEFT, equals(numbers) + Formula(" ") + result)])


@write.register
def _estimates(estimates: Estimates, state: Hashable, draft: Draft) -> None:
    history = estimates._history
    if history is None:
        raise ExactMDPError(f"{estimates.title} are not made a step at a time; explain temporal_difference or replay")
    if history.updates is None:
        raise TooLong
    if state is not None and not any(state in (update.key[0], update.key) for update in history.updates):
        raise unknown("state", state, dict.fromkeys(update.key[0] for update in history.updates))
    latest: dict[Key, int] = {}

    def estimate(key: Key) -> sympy.Expr:
        """Numbered by the update that made it."""
        return Unknown(subject_of(f"{_letter(key)}_{latest.get(key, 0)}", *key))

    discount = history.shown(history.discount)
    for number, update in enumerate(history.updates, 1):
        old, ahead = (
            estimate(update.key),
            sympy.Max(*map(estimate, update.ahead), evaluate=False) if update.ahead else 0,
        )
        latest[update.key] = number
        if state is None or state in (update.key[0], update.key):
            start, action, _, target = (tables.label(name) for name in update.step)
            taken = "" if update.step[1] is None else f", {action}"
            draft.say(f"Trial {update.trial + 1}, step {update.position + 1}: from {start}{taken} to {target}.")
            shown = update.converted(history.shown)
            _write_update(draft, shown, discount)
            if not isinstance(shown.new, float):
                draft.note(estimate(update.key), old + shown.step_size * (shown.reward + discount * ahead - old))
                draft.note(estimate(update.key), shown.new)
