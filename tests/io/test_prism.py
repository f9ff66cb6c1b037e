"""Small PRISM models whose answers can be worked by hand."""

from fractions import Fraction

import pytest
import sympy
from sympy import Rational, oo

import exactmdp as em

stormpy = pytest.importorskip("stormpy", reason="it has no Windows build")

WALK = """// a gambler's ruin, à la Feller
dtmc
const double p;
const int N;
formula inside = x>0 & x<N;
module walk
  x : [0..N] init 1;
  [bet] inside -> p : (x'=x+1) + (1-p) : (x'=x-1);
endmodule
label "rich" = x=N;
rewards "bets" [bet] true : 1; endrewards
rewards "capital" true : x; endrewards
"""
# From 0: wait for ever at no cost, pay 1 for an even chance of the goal or a trap, or pay 5 to go round by 1.
ROUTES = """
mdp
const bool may_wait;
const bool may_risk;
module routes
  s : [0..3];
  [wait] s=0 & may_wait -> true;
  [risk] s=0 & may_risk -> 0.5 : (s'=2) + 0.5 : (s'=3);
  [go] s=0 -> (s'=1);
  [go] s=1 -> (s'=2);
  [go] s=1 -> 0.25 : (s'=2) + 0.75 : true;
  [] s>1 -> true;
endmodule
rewards [risk] true : 1; [go] s=0 : 5; s=1 : 2; endrewards
"""
p = sympy.Symbol("p")


@pytest.fixture
def model(tmp_path):
    def build(text, query, encoding="utf-8", **constants):
        (tmp_path / "model.prism").write_text(text, encoding=encoding)
        return em.from_prism(tmp_path / "model.prism", query, constants=constants)

    return build


@pytest.mark.parametrize(
    ("query", "may_wait", "may_risk", "answer"),
    [
        ("Pmax=? [F s=2]", True, True, 1),
        ("Pmin=? [F s=2]", True, True, 0),
        ("Pmin=? [F s=2]", False, True, Rational(1, 2)),
        ("Pmax=? [s!=1 U s=2]", True, True, Rational(1, 2)),
        ("Pmax=? [F s=0]", True, True, 1),
        ("Pmax=? [F false]", True, True, 0),
        ("Rmin=? [F s=2]", True, True, 7),  # waiting is free and the risk is cheap, but both may miss
        ("Rmin=? [F s=3]", True, True, oo),
        ("Rmax=? [F s=2]", False, False, 13),
        ("Rmax=? [F s=2]", True, False, oo),
        ("Rmax=? [F s=2]", False, True, oo),
        ("Rmax=? [F s=0]", True, True, 0),
    ],
)
def test_queries_on_an_mdp(model, query, may_wait, may_risk, answer):
    assert em.solve(model(ROUTES, query, may_wait=may_wait, may_risk=may_risk)).initial_value == answer


@pytest.mark.parametrize(
    ("query", "answer"),
    [
        ('P=? [F "rich"]', Rational(1, 4)),
        ("P=? [F x=N]", Rational(1, 4)),
        ("R=? [F !inside]", 3),  # x(N - x), from the first reward structure
        ('R{"capital"}=? [F !inside]', 5),  # x(N² - x²)/3
        ('R{"bets"}=? [F "rich"]', oo),
        ('R{"bets"}max=? [F "rich"]', oo),
    ],
)
@pytest.mark.parametrize("half", [0.5, "1/2", Fraction(1, 2)])
def test_queries_on_a_chain(model, query, answer, half):
    assert em.solve(model(WALK, query, N=4, p=half)).initial_value == answer


@pytest.mark.parametrize(
    ("query", "formula"),
    [('P=? [F "rich"]', p**2 / (1 - p + p**2)), ('R{"bets"}=? [F !inside]', (1 + p) / (1 - p + p**2))],
)
def test_an_undefined_constant_gives_storms_formula(model, tmp_path, query, formula):
    ours = em.solve(model(WALK, query, N=3)).initial_value
    assert sympy.cancel(ours - formula) == 0
    program, _ = stormpy.instantiate_constants(stormpy.parse_prism_program(tmp_path / "model.prism"), "N=3")
    [question] = stormpy.parse_properties(query, program)
    chain = stormpy.build_model[stormpy.RationalFunction](program, [question])
    theirs = stormpy.model_checking(chain, question).get_value(chain.initial_states[0])
    assert sympy.cancel(ours - sympy.sympify(str(theirs))) == 0


def test_a_constant_that_makes_a_probability_0_can_cut_off_the_target(model):
    retry = "mdp const double p; module m x : [0..1]; [] x=0 -> p : (x'=1) + 1-p : true; endmodule"
    retry += " rewards true : 0; endrewards"
    assert [em.solve(model(retry, "Rmax=? [F x=1]", p=chance)).initial_value for chance in (0, 0.5)] == [oo, 0]


def test_a_constant_may_be_a_formula(model):
    assert list(model(WALK, 'P=? [F "rich"]', N=2, p="1 - q").parameters) == ["q"]


def test_states_and_actions_have_prisms_names(model):
    mdp = model(ROUTES, "Pmax=? [F s=2]", may_wait="true", may_risk="false")
    assert [mdp.actions("s=0"), mdp.actions("s=1")] == [("wait", "go"), ("go#1", "go#2")]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_saved_on_windows(model, encoding):
    mdp = model(WALK.replace("\n", "\r\n"), 'P=? [F "rich"]', encoding, N=2, p=0.3)
    assert em.solve(mdp).initial_value == Rational(3, 10)


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("P=? [F s=2]", "depends on the policy"),
        ("P>=0.5 [F s=2]", "threshold"),
        ("Pmax=? [F<=3 s=2]", "step bound"),
        ("Pmax=? [G s=0]", "only F and U"),
        ("Rmax=? [C<=3]", "only F and U"),
        ("Pmax=? [F P>0.5 [F s=2]]", "nested"),
        ("Pmax=? [F G s=2]", "nested"),
        ("LRAmax=? [s=2]", "only the P and R"),
        ("filter(max, Pmax=? [F s=2], true)", "filters"),
        ("Pmax=? [F s=2]; Pmin=? [F s=2]", "not one query"),
        ("Pmax=? [F t=2]", "check its names"),
        ('Pmax=? [F "home"]', "home"),
        ('R{"time"}min=? [F s=2]', "unknown reward structure"),
    ],
)
def test_other_queries_are_refused(model, query, message, capfd):
    with pytest.raises(em.ExactMDPError, match=message):
        model(ROUTES, query, may_wait=True, may_risk=True)
    assert capfd.readouterr().out == ""


@pytest.mark.parametrize(
    ("text", "constants", "message"),
    [
        (WALK, {}, "undefined constants, among 'N'"),
        (WALK, {"N": 2.5}, "is an int"),
        (WALK, {"N": 3, "q": 1}, "unknown undefined constant 'q'"),
        (WALK, {"N": 3, "p": 1.5}, "negative"),
        (WALK.replace("(1-p)", "0.4"), {"N": 3, "p": 0.5}, "sum"),
        (WALK.replace("(1-p)", "0.4"), {"N": 3}, "sum"),
        (WALK.replace("x+1", "x+5"), {"N": 3}, "bounds"),
        (WALK.replace("endmodule", ""), {"N": 3}, "model.prism: Parsing error at 10"),
        (WALK.replace("(1-p)", "1/(N-3)"), {"N": 3, "p": 0.5}, "zero"),
        (WALK.replace(" init 1", "") + "init x>0 endinit", {"N": 3}, "3 initial states"),
        (WALK.replace("dtmc", "ctmc"), {"N": 3}, "ctmc"),
    ],
    ids=lambda value: "" if isinstance(value, str) and len(value) > 50 else None,
)
def test_bad_models_are_refused(model, text, constants, message):
    with pytest.raises(em.ExactMDPError, match=message):
        model(text, 'P=? [F "rich"]', **constants)


def test_the_greatest_reward_is_never_wrong_where_a_probability_vanishes(tmp_path):
    path = tmp_path / "retry.nm"
    path.write_text(
        "mdp const double p; module m x:[0..1]; [a] x=0 -> p:(x'=1) + 1-p:(x'=0); [b] x=0 -> (x'=1); endmodule "
        "rewards [b] true : 3; endrewards"
    )
    mdp = em.from_prism(path, "Rmax=? [F x=1]")
    assert em.solve(mdp).initial_value == 3
    with pytest.raises(em.ExactMDPError, match="p > 0"):
        mdp.subs(p=0)
    assert em.solve(em.from_prism(path, "Rmax=? [F x=1]", constants={"p": 0})).initial_value == sympy.oo
