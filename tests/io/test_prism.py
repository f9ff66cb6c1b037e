"""Small PRISM models whose answers can be worked by hand."""

import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import pytest
import sympy
from sympy import Rational, oo

import exactmdp as em

stormpy = pytest.importorskip("stormpy", reason="stormpy is not installed; it has no wheel for Windows")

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
        ("Pmax=? [F>=3 s=2]", "step bound"),
        ("Rmax=? [G s=0]", "P goes with"),
        ("Pmax=? [C<=3]", "P goes with"),
        ("Pmax=? [F P>0.5 [F s=2]]", "nested"),
        ("Pmax=? [F G s=2]", "nested"),
        ("E [F s=2]", "only the P, R and S"),
        ("filter(max, Pmax=? [F s=2], true)", "filters"),
        ("Pmax=? [F s=2]; Pmin=? [F s=2]", "not one query"),
        ("Pmax=? [F t=2]", "unknown name 't'"),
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
        (WALK.replace("endmodule", ""), {"N": 3}, "model.prism, line 10: cannot read"),
        (WALK.replace("(1-p)", "1/(N-3)"), {"N": 3, "p": 0.5}, "zero"),
        (WALK.replace(" init 1", "") + "init x>5 endinit", {"N": 3}, "initial state"),
        (WALK.replace("dtmc", "ctmc"), {"N": 3}, "ctmc"),
        (WALK.replace("x+1", "x/2"), {"N": 3}, r"line 8: the new value of x must be of type int, not double.*floor"),
        (WALK.replace("0..N", "0..N/2"), {"N": 4}, "line 7: the end of a range must be of type int"),
        (WALK.replace("init 1", "init 2/2"), {"N": 4}, "line 7: the initial value of x must be of type int"),
        (WALK.replace("init 1", "init 5"), {"N": 4}, "line 7: x starts outside"),
        (WALK.replace("int N", "int N = 7/2"), {}, "line 4: the constant N must be of type int"),
        (WALK.replace("int N", "int N = N+1"), {}, "line 4: 'N' is defined in terms of itself"),
        (WALK.replace("x>0 &", "x &"), {"N": 3}, "line 5: & is applied to int and bool"),
        (WALK.replace("x>0 &", "x>p &"), {"N": 3}, "undefined constants, among 'p'"),
        (WALK.replace("x>0 &", "x=1 => x=2 =>"), {"N": 3}, r"line 5: a => b => c .* a => \(b => c\)"),
        (WALK.replace("x>0 &", "-x^2<0 &"), {"N": 3}, r"line 5: -a\^b can be grouped"),
        (WALK.replace("x>0 &", "x>0 & 1/(x-2)<0 &"), {"N": 3}, "line 5: a division by zero, in the state x=2; test"),
        (WALK.replace("x>0 &", "pow(2,x-2)>0 &"), {"N": 3}, "line 5: pow of two ints .* 2.0"),
        (WALK.replace("x>0 &", "mod(x,-2)<1 &"), {"N": 3}, "line 5: mod by a number that is not positive"),
        (WALK.replace("x>0 &", "pow(x,60)>0 &"), {"N": 3}, r"line 8: .* past 2\^48, in the state x=2"),
        (WALK.replace("x>0 &", "log(x,2)<9 &"), {"N": 10**6}, "line 8: to be exact, log must be tabulated"),
        (WALK.replace("x>0 &", "pow(9,pow(9,9))>0 &"), {"N": 3}, "line 8: pow gives a number that is too long"),
        (WALK.replace("x>0 &", "!" * 5000 + "true &"), {"N": 3}, "line 5: the expression is nested too deeply"),
        (WALK.replace("(x'=x+1)", "(x'=1) & (x'=2)"), {"N": 3}, "line 8: duplicate assignment to variable 'x'"),
        (WALK.replace("(x'=x+1)", "(N'=1)"), {"N": 3}, "line 8: 'N' is not a variable"),
        (WALK + "system walk endsystem", {"N": 3}, "endsystem is not supported"),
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
    assert mdp.assume == ()
    assert em.solve(mdp.subs(p=0)).initial_value == oo
    assert em.solve(em.from_prism(path, "Rmax=? [F x=1]", constants={"p": 0})).initial_value == sympy.oo


def holds(model, condition, x=3, ranges="[-9..9]"):
    text = f"dtmc module m x : {ranges} init {x}; y : bool; [] !y & ({condition}) -> (y'=true); endmodule"
    answers = {em.solve(model(text, f"P=? [F {target}]")).initial_value for target in ("y", condition)}
    return {(0,): False, (1,): True}[tuple(answers)]


@pytest.mark.parametrize(
    "identity",
    [
        "mod(-4,2)=0 & mod(-x-1,2)=0 & mod(-x,2)=1",
        "pow(-x,2)=9 & pow(-2,x-1)=4 & pow(-2,x)=-8 & (-x)^2=9 & 7%x=1",
        "x*0.1<=0.3 & x*0.1=0.3 & !x*0.1>0.3",
        "floor(x*0.7/0.7)=3 & ceil(x*0.1*10)=3 & floor(x/49*49)=3 & func(floor, x/2)=1",
        "round(-x/2)=-1 & round(x/2)=2",
        "x=1 => (x=2 => x=4)",
        "x=1 <=> x=2",
        "x=3 | 1/(x-3)>0",
        "1/(x-3)>0 | x=3",
        "x/3 > 0.99999999999999999999 & x/3 < 1.00000000000000000001",
        "pow(0.1,x)=0.001 & pow(2.0,-x)=1/8",
        "log(x+5,2)=3 & floor(log(x*333+1,10))=3 & ceil(log(x,2))=2",
        "pow(x+1,0.5)=2 & pow(x,0.5)>1.732 & pow(x,0.5)<1.733 & pow(x,0.5)=pow(6-x,0.5)",
        "!(1/(0/x)<1 & x=0)",
    ],
)
def test_arithmetic_is_exact(model, identity):
    assert holds(model, identity)
    assert not holds(model, f"!({identity})")


def test_wide_ranges_need_no_table(model):
    assert holds(model, "x*0.1=30000000.3 & floor(x/7)=42857143 & mod(-x,10)=7", 300000003, "int")
    assert holds(model, "x*x/4=2.25 & x/9>0.3333333333333333333 & 0.3333333333333333334>x/9", 3, "int")


def test_long_expressions(model):
    table = " : ".join(f"x={k} ? {k * k}" for k in range(1500, 0, -1)) + " : 0"
    assert holds(model, f"({table})=9 & {'+'.join(['x'] * 1500)}=4500 & ({'|'.join(['x=0'] * 1500)}|x=3)")


def test_a_fault_counts_only_where_the_command_is_taken(model):
    text = """mdp module a x : [0..2]; [] x=0 -> (x'=1); [both] x<2 -> 1/x : (x'=2) + x-1 : (x'=mod(2,x-1)); endmodule
    module b [both] x>%d -> true; endmodule"""
    assert em.solve(model(text % 0, "Pmin=? [F x=2]")).initial_value == 1
    with pytest.raises(em.ExactMDPError, match="line 1: a division by zero, in the state x=0"):
        model(text % -1, "Pmin=? [F x=2]")


def test_a_guard_that_is_always_false_still_blocks_its_action(model):
    text = "mdp const N = 0; module a x : bool; [go] true -> (x'=true); endmodule module b [go] N>0 -> true; endmodule"
    assert em.solve(model(text, "Pmax=? [F x]")).initial_value == 0


def test_prisms_older_words_and_storms_reserved_ones(model):
    text = "probabilistic prob P = 1/C; const C = 4; module m ma : bool; _x : bool; [loop] !ma -> P : (ma'=true) + "
    mdp = model(
        text + "1-P : true; endmodule rewards true : 9; endrewards rewards true : 1; endrewards", "R{2}=? [F ma]"
    )
    assert (em.solve(mdp).initial_value, mdp.actions("ma=false & _x=false")) == (4, ("loop",))


# From 0 it goes to the deadlock 1 or, blocked by the other module, 2; or to 3, which loops.
STUCK = """dtmc module m x : [0..3]; [] x=0 -> 0.5 : (x'=1) + 0.25 : (x'=2) + 0.25 : (x'=3); [a] x>1 -> true; endmodule
module n [a] x=3 -> true; endmodule rewards x=1 : 8; [] true : 1; endrewards"""


@pytest.mark.parametrize(
    ("query", "answer"),
    [
        ('P=? [x=0 U "deadlock"]', Rational(3, 4)),
        ('P=? ["init" U "deadlock" & x>1]', Rational(1, 4)),
        ('P=? [!"deadlock" U x>1]', Rational(1, 2)),
        ('R=? [F "deadlock" | x=3]', 1),
    ],
)
def test_built_in_labels(model, query, answer):
    assert em.solve(model(STUCK, query)).initial_value == answer


FISHING = """mdp module m caught : bool; [rest] !caught -> true; [cast] !caught -> 0.5 : (caught'=true) + 0.5 : true;
endmodule rewards [cast] true : 0.25; endrewards"""
TOTAL = {"criterion": "total"}


@pytest.mark.parametrize(
    ("text", "query", "options", "answer"),
    [
        (FISHING, "Rmax=? [F caught]", {}, oo),
        (FISHING, "Rmax=? [F caught]", TOTAL, Rational(1, 2)),  # two casts on average
        (FISHING, "Rmax=? [F caught]", TOTAL | {"horizon": 3}, Rational(7, 16)),  # (1 + 1/2 + 1/4)/4
        (FISHING, "Rmax=? [F caught]", TOTAL | {"discount": 0.5}, Rational(1, 3)),  # v = 1/4 + v/4
        (FISHING, "Rmin=? [F caught]", {}, Rational(1, 2)),
        (FISHING, "Rmin=? [F caught]", TOTAL, 0),
        (FISHING, "Pmax=? [F caught]", {"horizon": 0}, 0),
        (FISHING, "Pmax=? [F caught]", {"horizon": 3}, Rational(7, 8)),
        (FISHING, "Pmin=? [F caught]", {"horizon": 3}, 0),
        (FISHING, "Pmax=? [F caught]", {"discount": 0.5}, Rational(1, 3)),  # v = (1/2 + v/2)/2
        (FISHING, "Pmin=? [F !caught]", {"horizon": 0}, 1),
        (STUCK, "P=? [x=0 U x=3]", {"horizon": 1}, Rational(1, 4)),
        # A deadlock keeps its state reward, and its loop is no command, so it earns no transition reward.
        (STUCK, "R=? [F x=3]", TOTAL | {"horizon": 3}, 9),  # 1 + (8 + 8)/2
        (STUCK, "R=? [F x=3]", TOTAL | {"discount": 0.5}, 5),  # 1 + (8 + 4 + ...)/4
        (STUCK.replace("dtmc", "mdp"), "Rmax=? [F x=3]", TOTAL, oo),
        (STUCK, "R=? [F x=1]", TOTAL, 1),
    ],
    ids=lambda value: "" if isinstance(value, str) and len(value) > 50 else None,
)
def test_other_criteria_see_only_the_files_rewards(model, text, query, options, answer):
    assert em.solve(model(text, query).replace(**options)).initial_value == answer


@pytest.mark.parametrize("options", [{"horizon": 3}, {"discount": 0.5}])
@pytest.mark.parametrize("query", ["Rmax=? [F caught]", "Rmin=? [F caught]"])
def test_a_reward_query_needs_the_total_criterion_for_a_horizon_or_discount(model, query, options):
    with pytest.raises(em.ExactMDPError, match='criterion="total"'):
        model(FISHING, query).replace(**options)


def test_the_worker_imports_neither_sympy_nor_scipy():
    code = "import sys, exactmdp.io.prism.building; sys.exit('sympy' in sys.modules or 'scipy' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True, cwd=Path(em.__file__).parents[1])
