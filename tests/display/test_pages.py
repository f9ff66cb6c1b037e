"""Whatever is written as LaTeX fits the page of a plain article, and HTML needs no script."""

import contextlib
import random
import re
from xml.etree import ElementTree

import pytest
import sympy

import exactmdp as em
from exactmdp.display import fitting, printing
from exactmdp.display.mathml import mathml
from tests.latex import compiled, needs_latex, overfull

E = em.examples
LARGE = ("car_rental", "tic_tac_toe")
ROBOT = E.recycling_robot(alpha=0.8, beta=0.6, r_search=2, r_wait=1)


def documents(mdp):
    """By name, a function that writes each table and each derivation."""
    best, uniform = em.solve(mdp), em.evaluate(mdp, "uniform")
    region, state = best.regions[-1], next(filter(mdp.actions, mdp.states))
    things = {"solution": best, "region": region, "uniform": uniform, "policy": region.policy, "rows": best.table()}
    found = {
        "explained": (best,),
        "derived": (uniform,),
        "last": (region,),
        "backup": (best, state),
        "bare": (mdp, state),
    }
    if len(mdp.definition.store.targets) < 1500:
        things |= {"model": mdp, "q": best.q_values, "equations": em.bellman_equations(mdp)}
        if not any(mdp.definition.features()):
            things["trace"] = trace = em.value_iteration(mdp, 2)
            found |= {"sweep": (trace[2],), "swept": (trace[2], state)}
    for places in (None, 3):
        for name, thing in things.items():
            yield f"{name} {places}", lambda thing=thing, places=places: em.export(thing, "latex", places=places)
        for name, arguments in found.items():
            yield f"{name} {places}", lambda a=arguments, places=places: em.explain(*a, places=places).latex()
    yield "shown", best._repr_latex_


def assert_fits(mdp, folder):
    parts = {}
    for name, write in documents(mdp):
        try:
            parts[name] = write()
        except em.ExactMDPError as error:
            assert re.search("too large for a page|longer than anyone would read", str(error))
    assert {"solution None", "solution 3", "bare None"} <= parts.keys()
    assert overfull(parts, folder) == []


@needs_latex
@pytest.mark.parametrize("name", [name for name in E.CATALOGUE if name not in LARGE])
def test_every_example_fits(name, tmp_path):
    assert_fits(E.CATALOGUE[name](), tmp_path)


@needs_latex
@pytest.mark.parametrize("name", LARGE)
def test_the_large_examples_fit(name, tmp_path):
    best = em.solve(E.CATALOGUE[name]())
    with pytest.raises(em.ExactMDPError, match="ask for one state"):
        em.explain(best)
    assert overfull({name: em.export(best, "latex")}, tmp_path) == []


@needs_latex
@pytest.mark.parametrize(
    "mdp",
    [E.world_4x3(step_reward="r"), E.world_4x3(discount="gamma"), E.cliff_walking(discount=0.9)],
    ids=["reward", "discount", "wide"],
)
def test_regions_and_wide_grids_fit(mdp, tmp_path):
    assert_fits(mdp, tmp_path)


def test_long_names_leave_an_outcome_beside_its_action():
    state, action = "a state with a name of about fifty characters, yes", "an action whose name is just as long as that"
    assert em.export(em.MDP({state: {action: [(1, state, 5)]}}, discount=0.5), "latex").count(r"\begin{tabular}") == 1


@needs_latex
def test_awkward_names_and_numbers_fit(tmp_path):
    names = ["W" * 90, "a state with a very long name, " * 4, r"$\input{x} & 50% #_^~", "α→β", 's₀² "q" --!`']
    rows = [(s, a, t, "1/5", f"7^{90 + i}/3") for i, s in enumerate(names) for a in names[:2] for t in names]
    assert_fits(em.from_rows(rows, discount="gamma"), tmp_path)


@needs_latex
def test_the_check_sees_an_overfull_box(tmp_path):
    assert [name for name, _ in overfull({"fine": "$x$", "wide": r"\mbox{" + "x" * 99 + "}"}, tmp_path)] == ["wide"]


def random_formula(rng, depth):
    if not depth:
        return rng.choice(
            [*sympy.symbols("gamma m W r_search x1"), sympy.Rational(rng.randint(-999, 999), rng.randint(1, 99))]
        )
    a, b = random_formula(rng, depth - 1), random_formula(rng, rng.randrange(depth))
    return rng.choice([a + b, a - b, a * b, a / (1 + b**2), (a + b) ** 3, sympy.sqrt(2 + a**2), sympy.exp(b) * a])


@needs_latex
def test_no_width_is_underestimated(tmp_path):
    rng = random.Random(0)
    formulas = [printing.latex(random_formula(rng, rng.randint(1, 4))) for _ in range(300)]
    log = compiled(
        "".join(rf"\sbox0{{$\displaystyle {f}$}}\typeout{{WIDTH \the\wd0}}" + "\n" for f in formulas), tmp_path
    )
    widths = [float(width) for width in re.findall(r"WIDTH ([\d.]+)pt", log)]
    assert [(f, w) for f, w in zip(formulas, widths, strict=True) if not w <= fitting.width(f) <= 1.6 * w + 15] == []


def test_breaking_a_formula_loses_nothing():
    x, y = sympy.symbols("x y")
    formula = printing.latex(sympy.expand((1 + x + y) ** 6) / sympy.expand((2 - x) ** 9))
    lines = fitting.lines(formula, 120)
    assert len(lines) > 5
    assert re.findall(r"\d+|\b[xy]\b|[+-]", " ".join(lines)) == re.findall(r"\d+|\b[xy]\b|[+-]", formula)


def test_a_grid_keeps_its_shape():
    latex = em.export(em.solve(E.world_4x3()), "latex", places=3)
    assert r"$0.812$ & $0.868$ & $0.918$ & $1.000$ \\" in latex  # Russell and Norvig, figure 17.3
    assert r"$0.762$ & {\#} & $0.660$ & $-1.000$ \\" in latex


@pytest.mark.parametrize("name", [r"\alpha", "r_{s}", r"\hat{p}_1", "x^{2}_{i}", r"\lambda_{in}"])
def test_a_symbol_named_in_tex_prints_as_sympy_prints_it(name):
    assert printing.latex(sympy.Symbol(name)) == sympy.latex(sympy.Symbol(name))


@needs_latex
def test_any_other_command_in_a_name_stays_text(tmp_path):
    names = [
        r"\input{secret}",
        r"a^^5cinput",
        "r_{s",
        "a_{1}_{2}",
        r"\alpha}",
        r"\text{\alpha}",
        r"\hat",
        "x^",
        "x^{1}'",
    ]
    written = [printing.latex(sympy.Symbol(name)) for name in names]
    assert not any(r"\input" in latex or "^^" in latex for latex in written)
    compiled(" ".join(f"${latex}$" for latex in written), tmp_path)


def test_mathml_has_the_structure_of_the_formula():
    gamma, reward = sympy.symbols("gamma r_search")
    root = ElementTree.fromstring(mathml(printing.latex(reward / (1 - gamma**2))))
    [fraction] = root
    assert [fraction.tag, *(part.tag for part in fraction)] == ["mfrac", "msub", "mrow"]
    assert ["".join(part.itertext()) for part in fraction] == ["rsearch", "1−γ2"]


@pytest.mark.parametrize(
    "thing", [em.solve(ROBOT), em.bellman_equations(ROBOT), em.explain(em.solve(ROBOT).regions[0])]
)
def test_html_holds_no_tex(thing):
    for html in (thing._repr_html_(), em.export(thing, "html")):
        assert "<math" in html
        assert not re.search(r"[$\\]|<script", html)
        ElementTree.fromstring(f"<div>{html}</div>".replace("<br>", "<br/>"))


def test_names_stay_text_in_a_working():
    name = "<script>$x$ \\alpha & _y_"
    working = em.explain(
        em.solve(em.from_rows([(name, name, name, 1, 1), (name, "b", name, 1, 0)], discount=0.5)), name
    )
    root = ElementTree.fromstring(f"<div>{working.html()}</div>".replace("<br>", "<br/>"))
    assert root.find(".//script") is None
    assert name in [text.text.replace("\xa0", " ") for text in root.iter("mtext")]
    assert "<script>" not in working.markdown()


def test_random_formulas_are_well_formed():
    rng = random.Random(1)
    for _ in range(100):
        formula = random_formula(rng, 3)
        with contextlib.suppress(TypeError):
            formula = sympy.Piecewise((formula, sympy.Symbol("m") > 0), (sympy.oo, True))
        assert "\\" not in "".join(ElementTree.fromstring(mathml(printing.latex(formula))).itertext())
