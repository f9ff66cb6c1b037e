"""Random expressions in every place of a model, against an evaluator written from the PRISM manual.

An expression is a tuple ``(operator, operand, ...)`` or a leaf's text. It is printed with only the brackets that the
manual's table of precedence needs, and evaluated on the tuple, in fractions. None stands for "no value".
"""

import itertools
import math
import operator
import random
from fractions import Fraction

import pytest

import exactmdp as em

pytest.importorskip("stormpy", reason="stormpy is not installed; it has no wheel for Windows")

LEVELS = ["?", "=>", "<=>", "|", "&", "!", "= !=", "< <= > >=", "+ -", "* /", "neg"]  # the loosest first
LEVEL = {op: level for level, ops in enumerate(LEVELS) for op in ops.split()}
SIGNATURES = {
    "b": "! b, & bb, | bb, => bb, <=> bb, = bb, != bb, ? bbb, = ii, < ii, = dd, != di, < dd, <= dd, > di, >= dd",
    "i": "neg i, + ii, - ii, * ii, ? bii, min ii, max iii, mod ii, pow ie, floor d, ceil d, round d, floor i",
    "d": "neg d, + dd, - di, - dd, * di, * dd, / ii, / dd, / id, ? bdi, min di, max dd, pow de",
}
LEAVES = {"b": "b b true false", "i": "x x x y y y 0 1 2 3 7", "d": "0.1 0.3 .5 2.0 1e-1 1.5", "e": "0 1 2 2 3 y"}
STRICT = {
    "neg": operator.neg, "+": operator.add, "-": operator.sub, "*": operator.mul, "!": operator.not_,
    "=": operator.eq, "<=>": operator.eq, "!=": operator.ne,
    "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge,
    "floor": math.floor, "ceil": math.ceil, "round": lambda a: math.floor(a + Fraction(1, 2)),
    "min": lambda *args: promoted(min(args), args), "max": lambda *args: promoted(max(args), args),
    "/": lambda a, b: Fraction(a) / b if b else None,
    "mod": lambda a, b: a % b if b > 0 else None,
    "pow": lambda a, b: None if b < 0 and (isinstance(a, int) or a == 0) else a**b,
}  # fmt: skip
POINTS = [{"x": x, "y": y, "b": b} for x, y, b in itertools.product(range(-4, 5), range(-2, 4), (False, True))]


def promoted(result, args):
    return Fraction(result) if any(isinstance(arg, Fraction) for arg in args) else result


def generate(rng, kind, depth):
    if kind == "e" or depth == 0 or rng.random() < 0.1:
        if kind == "d" and rng.random() < 0.6:
            return rng.choice("*/"), rng.choice("xy"), rng.choice(LEAVES["d"].split())
        return rng.choice(LEAVES[kind].split())
    op, kinds = rng.choice(SIGNATURES[kind].split(", ")).split()
    args = [generate(rng, k, depth - 1) for k in kinds]
    return op, *args, *(["double"] if (op, kind) == ("?", "d") else [])


def show(e, least=0):
    if isinstance(e, str):
        return e
    op, *args = e
    if op not in LEVEL:
        return f"{op}({', '.join(map(show, args))})"
    level = LEVEL[op]
    if op == "?":
        text = f"{show(args[0], 1)} ? {show(args[1], 1)} : {show(args[2])}"
    elif len(args) == 1:
        text = op.replace("neg", "-") + show(args[0], level)
    else:
        text = f"{show(args[0], level + (op == '=>'))} {op} {show(args[1], level + 1)}"
    return f"({text})" if level < least else text


def evaluate(e, point):
    if isinstance(e, str):
        names = point | {"true": True, "false": False}
        return names[e] if e in names else int(e) if e.isdigit() else Fraction(e)
    op, *args = e
    if op == "=>":
        return evaluate(("|", ("!", args[0]), args[1]), point)
    values = [evaluate(arg, point) for arg in args if arg != "double"]
    if op == "?":
        value = None if values[0] is None else values[1 if values[0] else 2]
        return Fraction(value) if value is not None and args[-1] == "double" else value
    if op in "&|":
        return (op == "|") if (op == "|") in values else None if None in values else op == "&"
    return None if None in values else STRICT[op](*values)


def literal(value):
    return str(value).lower()


def name(point, **more):
    variables = {"x": point["x"], "y": point["y"], **more, "b": point["b"]}
    return " & ".join(f"{key}={literal(value)}" for key, value in variables.items())


def model_text(points, commands, rest=""):
    """From s=0 it goes to each point, with s=1. The commands go on from there."""
    fan = " + ".join(
        f"1/{len(points)} : (s'=1) & " + " & ".join(f"({key}'={literal(value)})" for key, value in point.items())
        for point in points
    )
    return f"""mdp module m x : [-4..4]; y : [-2..3]; s : [0..3]; z : int; b : bool;
    [] s=0 -> {fan}; {commands} endmodule {rest}"""


def from_points(load, points, commands, rest="", query="Pmax=? [F s>1]"):
    mdp = load(model_text(points, commands, rest), query)
    return mdp, [name(point, s=1, z=0) for point in points]


def field(state, variable):
    return dict(part.split("=") for part in state.split(" & "))[variable]


def in_guard(load, text, points):
    mdp, states = from_points(load, points, f"[yes] s=1 & ({text}) -> (s'=2);")
    return [mdp.actions(state) == ("yes",) for state in states]


def in_query(load, text, points):
    mdp, states = from_points(load, points, "", query=f"Pmax=? [F s=0 ? false : {text}]")
    return [state in mdp.terminal for state in states]


def in_label(load, text, points):
    mdp, states = from_points(load, points, "", f'label "l" = f; formula f = {text};', 'Pmax=? [s=0 | "l" U false]')
    return [state not in mdp.terminal for state in states]


def in_update(load, text, points):
    mdp, states = from_points(load, points, f"[go] s=1 -> (s'=2) & (z'={text});")
    return [int(field(mdp.outcomes(state, "go")[0][1], "z")) for state in states]


def in_renamed_module(load, text, points):
    rest = f"""formula f = {text.replace("y", "w")}; const w = 1;
    module one u : int; [never] false -> (u'=f); [go] false -> true; [a] s=1 & t -> (u'=f); endmodule
    module two = one [u=v, w=y, a=copy, t=on] endmodule const bool t = false; const bool on = true;"""
    mdp = load(model_text(points, "[copy] true -> (s'=2);", rest), "Pmax=? [F s=2]")
    states = [name(point, s=1, z=0) + " & u=0 & v=0" for point in points]
    return [int(field(mdp.outcomes(state, "copy")[0][1], "v")) for state in states]


def in_reward(load, text, points):
    rest = f"rewards [go] true : {text}; endrewards"
    mdp, states = from_points(load, points, "[go] s=1 -> (s'=2);", rest, "Rmin=? [F s=2]")
    return [mdp.outcomes(state, "go")[0][2] for state in states]


def in_parametric_reward(load, text, points):
    rest = f"const double p; rewards s=1 : p + ({text}); endrewards"
    mdp, states = from_points(load, points, "[go] s=1 -> (s'=2);", rest, "Rmin=? [F s=2]")
    return [mdp.outcomes(state, "go")[0][2] - mdp.parameters["p"] for state in states]


def in_probability(load, text, points):
    command = "[go] s=1 -> 0.5 + f/1e30 : (s'=2) + 0.5 - f/1e30 : (s'=3);"
    mdp, states = from_points(load, points, command, f"formula f = {text};")
    chances = [{field(target, "s"): p for p, target, _ in mdp.outcomes(state, "go")}["2"] for state in states]
    return [(2 * chance - 1) * 10**30 / 2 for chance in chances]


def in_range_and_start(load, text, points):
    [point] = points
    values = "const x = {x}; const int y = {y}; const bool b = {b};".format(**point).lower()
    mdp = load(f"dtmc const c = {text}; {values} module m v : [{text}..c] init {text}; endmodule", "P=? [F true]")
    return [int(field(mdp.states[0], "v"))]


def in_init_block(load, text, points):
    [point] = points
    variables = "x : [-4..4]; y : [-2..3]; b : bool; c : bool;"
    mdp = load(f"dtmc module m {variables} endmodule init {name(point)} & c=({text}) endinit", "P=? [F true]")
    return [field(mdp.states[0], "c") == "true"]


PLACES = {
    in_guard: "b", in_query: "b", in_label: "b", in_init_block: "b",
    in_update: "i", in_renamed_module: "i", in_range_and_start: "i",
    in_reward: "di", in_parametric_reward: "di", in_probability: "di",
}  # fmt: skip


@pytest.fixture
def load(tmp_path):
    def read(text, query):
        (tmp_path / "m.prism").write_text(text)
        return em.from_prism(tmp_path / "m.prism", query)

    return read


def check(load, place, rng, depth=3):
    e = generate(rng, rng.choice(PLACES[place]), depth)
    points = rng.sample(POINTS, 1 if place in (in_init_block, in_range_and_start) else 24)
    values = [evaluate(e, point) for point in points]
    good = [i for i, value in enumerate(values) if value is not None and abs(value) < 2**31]
    if good:
        assert place(load, show(e), [points[i] for i in good]) == [values[i] for i in good], show(e)
    if None in values:
        with pytest.raises(em.ExactMDPError, match=r"(line \d|query .*): (a division by zero|mod by|pow )"):
            place(load, show(e), [points[values.index(None)]])


@pytest.mark.parametrize("place", PLACES, ids=lambda place: place.__name__)
def test_random_expressions(load, place):
    rng = random.Random(place.__name__)
    for _ in range(25):
        check(load, place, rng)
