"""The working: every step is true, and it reads as a person would write it."""

import pickle
import random
import re
from fractions import Fraction

import pytest
import sympy

import exactmdp as em
from tests import brute_force
from tests.random_models import SETTINGS, random_model, random_options, random_policy

E = em.examples
ROBOT = E.recycling_robot(alpha=0.8, beta=0.6, r_search=2, r_wait=1)
CAREFUL = {"high": "search", "low": "recharge"}
SWEEPS = em.value_iteration(E.world_4x3(discount=0.5), 2, start={(4, 3): 1, (4, 2): -1})


def test_a_backup_has_the_numbers_as_typed():
    text = em.explain(em.solve(ROBOT.subs(gamma=0.9)), "low", places=2).text()
    assert "search: 0.6 (2 + 0.9 V(low)) + 0.4 (-3 + 0.9 V(high))" in text
    assert "≈ 0.6 (2 + 0.9 × 15.25) + 0.4 (-3 + 0.9 × 16.95) ≈ 14.34" in text  # 900/59, 1000/59 and 846/59
    assert "The best action is recharge" in text


def test_a_sweep_shows_its_arithmetic():
    assert "-0.04 + 0.5 (0.8 × 1 + 0.1 × 0.36 + 0.1 × -0.04) = 0.376" in em.explain(SWEEPS[2], (3, 3)).text()


def test_the_actions_have_one_order_in_every_format():
    working = em.explain(ROBOT, "low")
    for text in (working.text(), working.latex(), working.markdown(), working.html()):
        assert re.findall("(search|wait|recharge):", text) == ["search", "wait", "recharge"]
    equations = em.bellman_equations(ROBOT.subs(gamma=0.9))
    assert re.findall("low|high", equations.text()) == re.findall("low|high", equations.latex())


def test_a_round_names_each_switch():
    text = em.explain(em.policy_iteration(E.racing_car())[0]).text()
    assert "0.5 (2 + 0.5 × 2) + 0.5 (2 + 0.5 × 2) = 3" in text
    assert "cool switches to it from slow" in text
    assert "warm switches" not in text


def test_a_derivation_has_the_matrix_the_elimination_and_the_closed_form():
    text = em.explain(em.evaluate(ROBOT.subs(gamma=0.9), CAREFUL)).text()
    for step in ("(I - γP)v = r", "[ 0.28  -0.18 ]", "V(high) = 2 + 0.882 V(high)", "V(high) = 1000/59"):
        assert step in text


def test_a_breakpoint_is_the_root_of_its_equation():
    best = em.solve(ROBOT)
    working = em.explain(best)
    assert re.search(r"low +wait +recharge", working.text())
    assert [sympy.solve(equation) for equation in working.equations] == [[sympy.Rational(5, 9)]] * 2
    assert em.explain(best, breakpoint=0.55).text() == working.text()


@pytest.mark.parametrize(
    "mdp",
    [
        E.world_4x3(step_reward="r"),
        E.world_101x3(discount="g"),
        E.racing_car(discount="g", horizon=3).replace(final_rewards={"cool": 3}),
    ],
)
def test_each_breakpoint_has_its_equation(mdp):
    best = em.solve(mdp)
    assert best.breakpoints
    for point in best.breakpoints:
        equations = em.explain(best, breakpoint=point).equations
        assert equations or point == 0  # there the values jump
        for equation in equations:
            assert (
                abs(sympy.N((equation.lhs - equation.rhs).subs(*mdp.parameters.values(), sympy.N(point, 60)), 60))
                < 1e-40
            )


@pytest.mark.parametrize(
    ("notation", "names"),
    [
        ("Sutton and Barto", ["v_*(low)", "q_*(low, a)", "v_π(low)", r"v_{\pi}(\text{low})"]),
        ("russell-norvig", ["U(low)", "Q(low, a)", "U^π(low)"]),
        ("vqc", ["V(low)", "Q(low, wait) = 1 + C(low, wait)", "C(low, wait) = 0.9 V(low)"]),
    ],
)
def test_notations(notation, names):
    results = em.solve(ROBOT.subs(gamma=0.9)), em.evaluate(ROBOT.subs(gamma=0.9), CAREFUL)
    workings = [em.explain(result, "low", notation=notation) for result in results]
    assert [name for name in names if not any(name in w.text() + w.latex() for w in workings)] == []


def sides(line):
    """The parts of a line that are arithmetic on numbers alone, as fractions."""
    for part in re.split(" ?[=≈] ", line.partition(" <")[0].partition(" >")[0]):
        if re.fullmatch(r"(max|min|[-+×/(),. 0-9])+", part) and re.search(r"\d", part):
            code = re.sub(r"([\d)]) (\(|max|min)", r"\1 * \2", part).replace("×", "*")
            yield eval(re.sub(r"[\d.]+", r"Fraction('\g<0>')", code).strip(), {"Fraction": Fraction})


def assert_true(working, answer):
    """Each equation with the answer put in, and each line of arithmetic as a reader would do it."""
    for equation in working.equations:
        gap = (equation.lhs - equation.rhs).xreplace(
            {x: answer[x.name] for x in equation.free_symbols if x.name in answer}
        )
        assert sympy.cancel(gap) == 0, (equation, working)
    for line in working.text().splitlines():
        numbers = list(sides(line))
        assert max(numbers, default=0) - min(numbers, default=0) <= ("≈" in line) * 1e-3 * max(
            map(abs, [1, *numbers])
        ), line
    return len(working.equations)


def answer_of(result):
    if result.mdp.criterion == "average":
        gains = {f"g({s})": g for s, g in result.values.items()} | {"g": result.values[0]}
        return gains | {f"h({s})": h for s, h in result.bias.items()}
    if result.steps_left is None:
        return {f"V({s})": v for s, v in result.values.items()}
    return {f"V_{k}({s})": v for k in range(result.steps_left + 1) for s, v in result.stage(k).values.items()}


@pytest.mark.parametrize("setting", dict.fromkeys(SETTINGS))
def test_every_step_of_a_random_derivation_is_true(setting):
    rng, count = random.Random(setting), 0
    for _ in range(40):
        model = random_model(rng)
        options = random_options(rng, model, setting)
        options |= {"state_rewards": {s: rng.randint(-1, 1) for s in model}} if rng.random() < 0.3 else {}
        mdp = em.MDP(model, **options)
        for make in (em.solve, lambda mdp, model=model: em.evaluate(mdp, random_policy(rng, model))):
            try:
                result = make(mdp)
            except em.NoValueError:
                continue
            notation = rng.choice([None, "vqc"])
            count += sum(
                assert_true(em.explain(result, s, notation=notation), answer_of(result)) for s in (None, *model)
            )
    assert count > 500


def test_derivations_agree_with_brute_force():
    rng = random.Random(0)
    for _ in range(40):
        model = random_model(rng, most_states=7)
        policy, discount = random_policy(rng, model), Fraction(9, 10)
        working = em.explain(
            em.evaluate(em.MDP(model, discount=discount, terminal=[s for s in model if not model[s]]), policy)
        )
        truth = brute_force.policy_values(model, policy, discount)
        assert assert_true(working, {f"V({s})": sympy.Rational(v) for s, v in truth.items()})


def test_every_step_in_symbols_is_true():
    rng, count = random.Random(1), 0
    for _ in range(15):
        model = random_model(rng, most_states=4)
        model[0]["a"] = [("p", 0, "r"), ("1 - p", rng.choice(list(model)), 1)]
        mdp = em.MDP(model, discount="gamma", terminal=[s for s in model if not model[s]])
        for result in (em.evaluate(mdp, random_policy(rng, model)), *em.solve(mdp.subs(p=0.5, r=1)).regions):
            count += sum(assert_true(em.explain(result, s), answer_of(result)) for s in (None, 0))
    assert count > 200


@pytest.mark.parametrize("in_place", [False, True])
def test_every_step_of_a_random_trace_is_true(in_place):
    rng, count = random.Random(2), 0
    for _ in range(25):
        model = random_model(rng)
        mdp = em.MDP(model, **random_options(rng, model, "discounted"))
        policy, start = rng.choice([None, random_policy(rng, model)]), {s: rng.randint(-2, 2) for s in model}
        trace = em.value_iteration(mdp, 3, start=start, policy=policy, in_place=in_place)
        count += assert_true(em.explain(trace), {f"V_{k}({s})": step[s] for k, step in enumerate(trace) for s in model})
        for step in em.policy_iteration(mdp, start=policy):
            count += sum(assert_true(em.explain(step, s), {f"V({s})": step[s] for s in model}) for s in (None, 0))
    assert count > 500


def test_the_check_sees_a_false_step():
    working = em.explain(em.solve(E.racing_car()))
    with pytest.raises(AssertionError):
        assert_true(working, {"V(cool)": 3, "V(warm)": sympy.Rational(5, 2), "V(overheated)": 0})
    assert list(sides("  = 0.5 (2 + 0.5 × -2) = 1/3")) == [Fraction(1, 2), Fraction(1, 3)]


def test_floats_are_never_written_as_equal():
    result = em.solve(ROBOT.subs(gamma=0.9), method="numeric")
    backup = em.explain(result, "low")
    assert "V(low) ≈" in backup.text()
    assert "floats, within" in backup.text()
    for working in (backup, em.explain(result)):
        assert_true(working, {"V(high)": sympy.Rational(1000, 59), "V(low)": sympy.Rational(900, 59)})


def test_an_exceptional_point_is_explained_as_itself():
    point = em.solve(E.world_4x3(step_reward="r"), at={"r": 0})
    assert "V(1, 1) = 1" in em.explain(point).text()


def test_a_state_in_several_regions():
    text = em.explain(em.solve(ROBOT), "low").text()
    assert text.index("best action is wait") < text.index("5/9 <= gamma") > text.index("best action is recharge")


def test_a_working_pickles():
    working = em.explain(em.solve(E.world_4x3()))
    assert pickle.loads(pickle.dumps(working)).latex() == working.latex()


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((em.solve(E.gambler()),), {}, r"longer than anyone would read; ask for one state, as in explain\(result, "),
        ((em.solve(ROBOT), "loww"), {}, "did you mean 'low'"),
        ((ROBOT,), {"notation": "bellman"}, "sutton-barto"),
        ((ROBOT,), {"places": -1}, "places"),
        (("robot",), {}, "has no working"),
        ((em.evaluate(ROBOT, CAREFUL),), {"breakpoint": 0.5}, "several regions"),
        ((em.solve(E.racing_car(horizon="n")),), {}, "needs a number of steps"),
    ],
)
def test_bad_requests(arguments, options, message):
    with pytest.raises(em.ExactMDPError, match=message):
        em.explain(*arguments, **options)


def loop_or_leave(loop, leave, **options):
    return em.MDP(
        {"s": {"loop": [(1, "s", loop)], "leave": [(1, "end", leave)]}}, discount=1, terminal=["end"], **options
    )


def test_a_tie_that_never_collects_the_value_is_not_called_best():
    text = str(em.explain(em.solve(loop_or_leave(0, 2)), "s"))
    assert "One optimal policy takes leave" in text and "best actions" not in text
    assert "The best actions are loop and leave" in str(em.explain(em.solve(loop_or_leave(0, 0)), "s"))


def test_policy_iteration_that_is_stuck_or_goes_round_says_so():
    assert "not optimal" in str(em.explain(em.policy_iteration(loop_or_leave(0, -5))))
    with pytest.raises(em.NoValueError, match="no shortest path"):
        em.policy_iteration(loop_or_leave(3, 0, criterion="shortest_path"))


def test_places_do_not_round_a_coefficient_away():
    mdp = em.MDP({"a": {"x": [(0.999, "a", 1), (0.001, "b", 0)]}, "b": {"x": [(1, "a", 5)]}}, discount=0.999)
    text = str(em.explain(em.evaluate(mdp), places=2))
    assert "0.001999  -0.000999" in text and "0.998999 V(a)" in text  # 1 - 0.999^2, and 0.999^2 + 0.001 * 0.999^2


def test_a_sweep_shows_a_terminal_state_taking_its_reward():
    mdp = em.MDP({"s": {"a": [(1, "end")]}}, discount=0.5, terminal=["end"], state_rewards={"end": 10})
    assert str(em.explain(em.value_iteration(mdp, 2))).count("end is terminal, so V_1(end) = 10") == 1


def test_one_action_is_no_choice_whatever_the_parameters():
    ways = {"s": {"x": [(1, "t", "r")], "y": [(1, "t", 0)]}, "t": {"only": [(1, "s", 0)]}}
    assert "depends" not in str(em.explain(em.value_iteration(em.MDP(ways, discount=0.5), 2)[2], "t"))


def test_both_infinities_have_no_value():
    ways = {
        "s": {"a": [(1, "w")], "b": [(0.5, "w"), (0.5, "l")]},
        "w": {"x": [(1, "w", 1)]},
        "l": {"x": [(1, "l", -1)]},
    }
    assert "0.5 (0 - oo) has no value" in str(em.explain(em.solve(em.MDP(ways, discount=1)), "s"))


@pytest.mark.parametrize(
    ("name", "markdown", "latex"),
    [
        ("low_battery", r"\text{low}{\_}\text{battery}", r"\text{low\_battery}"),
        ("α<5", r"\text{α}{\lt}\text{5}", r"\ensuremath{\alpha}\textless{}5"),
        ("a---b", r"\text{a---b}", r"\text{a-{}-{}-b}"),
        ("s₀", r"\text{s₀}", r"s\ensuremath{_0}"),
    ],
)
def test_names_are_spelt_for_each_reader_of_tex(name, markdown, latex):
    working = em.explain(em.solve(em.MDP({name: {"go": [(1, name, 1)]}}, discount=0.5)), name)
    assert markdown in working.markdown() and latex in working.latex()
    assert f"<mtext>{name.replace('<', '&lt;')}</mtext>" in working.html()
