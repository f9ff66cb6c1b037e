import re

import pytest
import sympy

import exactmdp as em
from exactmdp.plot import typeset

P, Q = sympy.symbols("p q")


def in_graphviz(value):
    return re.sub("</?(FONT|I).*?>|\N{HAIR SPACE}", "", "|".join(typeset.lines(value, typeset.GRAPHVIZ, 60)))


@pytest.mark.parametrize(
    ("name", "latex", "html"),
    [
        ("alpha", r"$\alpha$", "α"),
        (r"\alpha", r"$\alpha$", "α"),
        ("α", r"$\alpha$", "α"),
        ("r_{s}", "$r_{s}$", "r<SUB>s</SUB>"),
        ("p1", "$p_{1}$", "p<SUB>1</SUB>"),
        ("r_search", r"$r_{\mathrm{search}}$", "r<SUB>search</SUB>"),
    ],
)
def test_symbols(name, latex, html):
    assert typeset.inline(sympy.Symbol(name)).replace(r"\text", r"\mathrm") == latex
    assert in_graphviz(sympy.Symbol(name)) == html


@pytest.mark.parametrize(
    ("value", "html"),
    [
        (P**2 / (1 - Q), "p<SUP>2</SUP>/(1 − q)"),
        (2 * P ** (Q + 1), "2p<SUP>1 + q</SUP>"),
        (sympy.Max(P, Q), "max(p, q)"),
        (-sympy.oo, "−∞"),
        (sympy.sqrt(2) / 2, "√2/2"),
        (sympy.Rational(-1234567, 7654321), "≈−0.1613"),
    ],
)
def test_formulas(value, html):
    assert in_graphviz(value) == html


@pytest.mark.parametrize(
    "value",
    [
        *(sympy.Symbol(name) / (1 - P) for name in ["a$b", "_", "x_1_2", r"\nonsense{", "<b>", "50%", "été", "a b"]),
        sympy.Piecewise((P, P <= 1), (Q**2, True)),
        sympy.sqrt(P) * sympy.exp(-Q),
    ],
)
def test_any_formula_can_be_drawn(value):
    for text in (typeset.inline(value), typeset.stacked(value)):
        assert typeset.extent(text, 8)[0] > 0
    label = "".join(typeset.lines(value, typeset.GRAPHVIZ, 60))
    assert em.plot.Graph(f"digraph {{ a [label=<{label}>] }}").render().count(b"<text") > 1
