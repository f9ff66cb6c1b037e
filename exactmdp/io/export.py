"""Results as text, JSON, CSV, Markdown, LaTeX and HTML."""

import json
import math
from collections.abc import Hashable, Iterable

from exactmdp.budget import watched
from exactmdp.checking.report import Report
from exactmdp.display import printing, tables
from exactmdp.display.decimals import if_long, read_places, rule_for
from exactmdp.errors import ExactMDPError, NoValueError, one_of, quote
from exactmdp.io.spreadsheets import write_rows
from exactmdp.results.base import Result
from exactmdp.results.frontier import Frontier, Point
from exactmdp.results.solution import Region, Solution
from exactmdp.results.values import Values
from exactmdp.solvers.criteria import criterion_of
from exactmdp.teaching.equations import Equations
from exactmdp.teaching.working import Working

FORMATS = ("text", "json", "csv", "markdown", "latex", "html")
_RECORDS = ("json", "csv")  # for programs; the others are laid out for a reader


@watched("exporting")
def export(result: object, format: str = "text", *, places: int | None = None) -> str:
    """A result, a report, equations, or a table such as ``.q_values``, with no row left out and no number cut short.

    ``format`` is ``"text"``, ``"json"``, ``"csv"``, ``"markdown"``, ``"latex"`` or ``"html"``. With ``places``,
    correctly rounded decimals stand in for the fractions. :func:`save` writes it to a file.

    >>> import exactmdp as em
    >>> print(em.export(em.solve(em.from_rows([("s", "stay", "s", 1, -1)], discount=0.7)), "csv"))
    state,V,about,action,greedy
    s,'-10/3,-3.33333,stay,stay
    """
    one_of("format", format, FORMATS)
    places = read_places(places)
    if isinstance(result, Working):
        if format in _RECORDS or places is not None:
            raise ExactMDPError("a working is text, markdown, latex or html, and its places are given to explain")
        return getattr(result, format)() + "\n"
    if not isinstance(result, (tables.Displayed, tables.Table)):
        raise ExactMDPError(f"{quote(result)} cannot be exported; give a result of solve, evaluate or verify")
    if format == "json" and isinstance(result, Result):
        return _json(_record(result, places) | ({} if places is None else {"places": places}))
    if format == "json" and isinstance(result, Frontier):
        return _json(_vertices(result, places))
    if format == "json" and isinstance(result, Report):
        return _json(_verdicts(result, places))
    if format in ("text", "latex", "html") and isinstance(result, Equations):
        return getattr(result, format)(places=places) + "\n"
    if format not in _RECORDS:
        parts = [table.rounded(places) for table in _whole(result)]
        return tables.written(parts + (_start(result, parts[0]) if format == "text" else []), format) + "\n"
    table = (result if isinstance(result, tables.Table) else result.table()).rounded(places)
    rows = [list(map(table.plain, row)) for row in table.rows]
    if format == "csv":
        return write_rows([table.header, *rows] if table.header else rows)
    return _json({"title": table.title, "columns": list(table.header), "rows": rows})


def for_reading(result: object) -> str:
    """Text with every row, and with decimals for the fractions that are too long to read."""
    if isinstance(result, Equations) or not isinstance(result, (tables.Displayed, tables.Table)):
        return export(result)
    parts = [table.abridged() for table in _whole(result)]
    if isinstance(result, Solution) and len(result.regions) > 1 == len(result.mdp.parameters):
        exact = tables.Table("", ["exact breakpoints"], [[point] for point in result.breakpoints])
        parts[1:1] = [exact] * any(map(if_long, result.breakpoints))
    return tables.written(parts + _start(result, tables.Table("", ["value"], []).abridged()), "text") + "\n"


def _whole(result: tables.Displayed | tables.Table) -> list[tables.Table]:
    return [result] if isinstance(result, tables.Table) else result.layout(None)


def _start(result: object, like: tables.Table) -> list[tables.Table]:
    if (
        not isinstance(result, Result)
        or result.mdp.initial is None
        or not result.mdp.definition.has_rewards
        or result.mdp.definition.is_uncounted
    ):
        return []
    is_by_regions = isinstance(result, Solution) and len(result.regions) > 1
    return [] if is_by_regions else [tables.Table(f"At the start: {like.plain(_initial_value(result))}", (), [])]


def _json(record: object) -> str:
    return json.dumps(record, indent=2, ensure_ascii=False) + "\n"


def _text(cell: object, places: int | None = None) -> str:
    if cell is None:
        return "none"
    return cell if isinstance(cell, str) else printing.text(cell, rule_for(cell, places))


def _initial_value(result: Result) -> object:
    try:
        return result.initial_value
    except NoValueError:
        return "nan"


def _distinct_keys(states: Iterable[Hashable]) -> dict[Hashable, str]:
    """A different text for each state, even where ``1`` stands beside ``"1"``."""
    keys = {state: str(state) for state in states}
    return keys if len(set(keys.values())) == len(keys) else {state: repr(state) for state in keys}


def _vertices(frontier: Frontier, places: int | None) -> dict[str, object]:
    keys = _distinct_keys(frontier.mdp.states)

    def record(point: Point) -> dict[str, object]:
        policies = [{keys[state]: str(action) for state, action in policy.items()} for policy in point.policies]
        found = {"totals": {name: _text(total, places) for name, total in point.totals.items()}, "policy": policies[0]}
        return {**found, **({} if frontier.mdp.horizon is None else {"policies": policies})}

    points = list(map(record, frontier.points))
    slopes = [_text(slope, places) for slope in frontier.slopes]
    return {"exact": frontier.exact and places is None, "goals": frontier.goals, "points": points, "slopes": slopes}


def _verdicts(report: Report, places: int | None) -> dict[str, object]:
    keys = _distinct_keys(report.verdicts)
    checks = [
        {
            "claim": check.subject,
            "given": check.claimed,
            "verdict": check.verdict,
            "truth": list(map(str, check.truth)) if isinstance(check.truth, tuple) else _text(check.truth, places),
            "note": check.note,
        }
        for check in report.checks
    ]
    verdicts = {keys[key]: verdict for key, verdict in report.verdicts.items()}
    return {
        "ok": report.ok,
        "verdicts": verdicts,
        "checks": checks,
        "remarks": report.remarks,
        "diagnosis": report.diagnosis,
    }


def _record(result: Result, places: int | None) -> dict[str, object]:
    mdp, keys = result.mdp, _distinct_keys(result.mdp.states)
    bound = float(result.error_bound)
    record: dict[str, object] = {
        "method": result.method,
        "exact": result.exact and places is None,
        "error_bound": bound if 0 < bound < math.inf else printing.text(bound) if bound else 0,
        "condition": printing.text(result.values_condition),
    }

    def by_state(values: Values) -> dict[str, str]:
        return {key: values.text(state, places=places) for state, key in keys.items()}

    if not mdp.definition.is_uncounted:
        record["values"] = by_state(result.values)
        record |= {"bias": by_state(result.bias)} if criterion_of(mdp.definition).has_bias else {}
        record |= {} if mdp.initial is None else {"initial_value": _text(_initial_value(result), places)}
    if mdp.reward_names and not (mdp.definition.has_intervals and (mdp.horizon is not None or mdp.parameters)):
        record["totals"] = {name: by_state(values) for name, values in result.totals.items()}
    if mdp.constraints and isinstance(result, (Region, Solution)):
        record["prices"] = [_text(price, places) for price in result.prices]
    if "class" in result.table(0).header:
        table = result.table(places=places)
        record["chain"] = {
            key: dict(zip(table.header[1:], map(table.plain, row[1:]), strict=True))
            for key, row in zip(keys.values(), table.rows, strict=True)
        }
    has_policy = isinstance(result, Region) or (isinstance(result, Solution) and len(result.regions) == 1)
    if isinstance(result, (Region, Solution)) and has_policy and "action" in result.table(0).header:
        record["policy"] = {
            keys[state]: {str(a): _text(p, places) for a, p in entry.items()} if isinstance(entry, dict) else str(entry)
            for state, entry in result.policy.items()
        }
        record["greedy_actions"] = {keys[state]: list(map(str, tied)) for state, tied in result.greedy_actions.items()}
    if isinstance(result, Region):
        record["sample"] = {name: printing.text(value) for name, value in result.sample.items()}
    if isinstance(result, Solution) and mdp.parameters:
        if len(mdp.parameters) == 1:
            record["breakpoints"] = [_text(point, places) for point in result.breakpoints]
        record["regions"] = [_record(region, places) for region in result.regions]
    return record
