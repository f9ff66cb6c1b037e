"""Judging claimed breakpoints, and claims that one policy is optimal over a range."""

import re
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace

import sympy

from exactmdp.algebra.constants import to_float
from exactmdp.checking.claims import Claim, correction, is_infinite, judge, read_claim, sign
from exactmdp.checking.layouts import is_blank
from exactmdp.checking.report import Check, Verdict, missing, severity, unreadable
from exactmdp.checking.truth import Truth
from exactmdp.display.decimals import with_decimal
from exactmdp.errors import ExactMDPError, fixing, listing, quote


def check_breakpoints(
    truth: Truth, given: object, places: int | None, tolerance: sympy.Expr | None, *, complete: bool
) -> tuple[list[Check], list[str]]:
    """The checks, and a remark on the true breakpoints that no claim matches."""
    names = list(truth.mdp.parameters)
    if len(names) != 1:
        raise ExactMDPError(
            f"breakpoints need one free parameter, and the model has {listing(names) or 'none'}; "
            f"leave one constant as a symbol, and fix the others with {fixing()}"
        )
    if isinstance(given, str):
        given = _words(given) or [given]
    items = list(given) if isinstance(given, Iterable) else [given]
    points = truth.solution.breakpoints
    checks = [
        _check_range(item, points, names[0], places)
        if isinstance(item, (tuple, list))
        else _check_point(item, points, places, tolerance)
        for item in items or [(None, None)]  # an empty list claims that there are none
    ]
    singles = [check for check in checks if not isinstance(check.key, tuple)]
    matched = {check.truth for check in singles if check.verdict is not Verdict.WRONG}
    missed = [point for point in points if point not in matched]
    if complete and len(missed) > (failed := sum(not check.verdict.ok for check in singles)):
        checks.append(missing(None, "breakpoint", f"{len(missed) - failed} more must be given"))
    listed = ", ".join(f"{to_float(point):.9g}" for point in missed)
    return checks, [f"breakpoints that no claim matches: {listed}"] if singles and missed else []


def _words(text: str) -> list[str]:
    """Split at the commas and spaces that are outside brackets."""
    words, depth = [""], 0
    for part in re.split(r"([(),\s])", text):
        depth += (part == "(") - (part == ")")
        if not depth and (part == "," or part.isspace()):
            words.append("")
        else:
            words[-1] += part
    return list(filter(None, words))


def _read_point(given: object, places: int | None) -> Claim:
    claim = read_claim(given, "breakpoints", places)
    if claim.value.free_symbols or claim.value is sympy.nan:
        raise ExactMDPError(f'breakpoints: {quote(given)} is not a number; give one such as "0.5" or "5 - sqrt(21)"')
    is_whole = claim.text.lstrip("+-−").isdigit()  # as printed, "0" would be a rounding of half the discounts
    return Claim(claim.text, claim.value) if is_whole else claim


def _check_point(
    given: Hashable, points: Sequence[sympy.Expr], places: int | None, tolerance: sympy.Expr | None
) -> Check:
    if is_blank(given):
        return missing(given, "breakpoint")
    try:
        claim = replace(_read_point(given, places), tolerance=tolerance)
    except ExactMDPError as error:
        return unreadable(given if isinstance(given, Hashable) else None, "breakpoint", given, error)
    if not points:
        return Check(given, "breakpoint", claim.text, None, Verdict.WRONG, "one policy is optimal throughout")
    near = to_float(claim.value)
    nearest = min(points, key=lambda p: (severity(judge(claim, p)), abs(to_float(p) - near)))
    verdict = judge(claim, nearest)
    if verdict is Verdict.WRONG:
        note = f"nothing changes at {claim.text}; the nearest breakpoint is {with_decimal(nearest)}"
    else:
        note = correction(claim, nearest, verdict)
    return Check(given, "breakpoint", claim.text, nearest, verdict, note)


def _check_range(given: Sequence[Hashable], points: Sequence[sympy.Expr], name: str, places: int | None) -> Check:
    """An end that is the rounding of a breakpoint may lie just beyond it."""
    if len(given) != 2:
        raise ExactMDPError(f"breakpoints: cannot read {quote(given)}; give a number, or a range (low, high)")
    low, high = (
        _read_point(side * sympy.oo if end is None else end, places) for end, side in zip(given, (-1, 1), strict=True)
    )
    if not _below(low.value, high.value):
        raise ExactMDPError(f"breakpoints: the range {quote(given)} is empty; give its lower end first")
    covered = [point for point in points if _below(low.value, point) and _below(point, high.value)]
    verdicts = [Verdict.WRONG] * len(covered)
    for end, i in ((low, 0), (high, -1)) if covered else ():
        verdicts[i] = min(verdicts[i], judge(end, covered[i]), key=severity)
    text = " < ".join([*[low.text] * low.value.is_finite, name, *[high.text] * high.value.is_finite])
    text = f"every {name}" if text == name else text
    if not covered:
        return Check(tuple(given), "one policy", text, None, Verdict.EXACT)
    verdict, point = max(zip(verdicts, covered, strict=True), key=lambda pair: severity(pair[0]))
    note = "" if verdict.ok else f"{text} holds the breakpoint {with_decimal(point)}"
    return Check(tuple(given), "one policy", text, point, verdict, note)


def _below(left: sympy.Expr, right: sympy.Expr) -> bool:
    return bool(left < right) if is_infinite(left) or is_infinite(right) else sign(right - left) > 0
