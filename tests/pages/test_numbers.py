"""In a browser, a page shows what the library computes."""

import random

import pytest
import sympy
from sympy import Rational

import exactmdp as em
from exactmdp import examples

WORLD = examples.world_4x3(step_reward="r")
ROBOT = examples.recycling_robot()
START = {"alpha": "0.8", "beta": "0.6", "gamma": "0.9", "r_search": 2, "r_wait": 1}


def now_or_later(steps, later):
    """1 now, or ``later`` after some steps: they tie where later * gamma^steps = 1."""
    way = {i: {"on": [(1, i + 1, later if i == steps else 0)]} for i in range(1, steps + 1)}
    first = {0: {"now": [(1, steps + 1, 1)], "later": [(1, 1, 0)]}}
    return em.MDP(first | way, discount="gamma", terminal=[steps + 1])


def test_the_world_at_random_points(show):
    page, rng = show(em.page(WORLD, ranges={"r": (-2, 0.25)})), random.Random(0)
    for r in [Rational(-rng.randrange(1, 2000), rng.choice([997, 20_000])) for _ in range(12)]:
        page.type(r=r)
        solution = page.shows_optimum(WORLD, r=r)
    page.shows_backups((3, 2), WORLD, solution.q_values)


def test_the_world_at_each_breakpoint_and_where_it_is_infinite(show):
    page = show(em.page(WORLD, ranges={"r": (-2, 0.25)}, at={"r": -2}))
    breakpoints = em.solve(WORLD).breakpoints
    assert page.host.locator(".marks button").count() == len(breakpoints) == 9
    for r in breakpoints:
        page.press("Next breakpoint of r")
        assert page.box("r").input_value() == str(r) and "Breakpoint" in page.status
        assert page.texts(".closed p")  # a region holds its own ends, so there is a formula
        assert max(map(len, page.shows_optimum(WORLD, r=r).greedy_actions.values())) > 1
    page.type(r="1e-30")
    assert page.shows_optimum(WORLD, r=Rational(1, 10**30)).values[1, 1] == sympy.oo


@pytest.mark.parametrize("mdp", [now_or_later(2, 2), now_or_later(100, 3), examples.gridworld_5x5(discount="gamma")])
def test_an_irrational_breakpoint_is_landed_on_exactly(show, mdp):
    page, [root] = show(em.page(mdp, at={"gamma": 0.1})), em.solve(mdp).breakpoints
    page.press("Next breakpoint of gamma")
    assert page.box("gamma").input_value().startswith("≈")
    tied = page.shows_optimum(mdp, gamma=root).greedy_actions
    page.tab.wait_for_url("**#gamma=~*")
    page.tab.reload()
    page.shows_actions(mdp, tied)
    page.type(gamma=(beside := Rational(str(root.evalf(30)))))
    assert page.shows_optimum(mdp, gamma=beside).greedy_actions != tied
    page.type(gamma=root.evalf(90))
    assert "too close" in page.status
    page.shows_nothing()


def test_the_robot_in_five_parameters(show):
    page, rng = show(em.page(ROBOT, at=START)), random.Random(1)
    for _ in range(10):
        point = {name: Rational(rng.randrange(10), 10) for name in ("alpha", "beta", "gamma")}
        point |= {name: Rational(rng.randrange(-9, 20), 7) for name in ("r_search", "r_wait")}
        page.type(**point)
        solution = page.shows_optimum(ROBOT, **point)
    page.shows_backups("low", ROBOT, solution.q_values)


def test_marks_follow_the_other_sliders(show):
    page = show(em.page(ROBOT, at=START))
    for alpha in ("0.8", "0.7"):
        others = START | {"alpha": alpha}
        page.type(**others)
        [gamma] = em.solve(ROBOT.subs({name: x for name, x in others.items() if name != "gamma"})).breakpoints
        page.press("Previous breakpoint of gamma")
        assert Rational(page.box("gamma").input_value()) == gamma and "border" in page.status
        assert page.shows_optimum(ROBOT, **others | {"gamma": gamma}).greedy_actions["low"] == ("wait", "recharge")


@pytest.mark.parametrize(("later", "root"), [(2, sympy.sqrt(2) / 2), (Rational(49, 9), Rational(3, 7))])
def test_a_curved_border_is_landed_on_exactly(show, later, root):
    mdp = now_or_later(2, "x")
    page = show(em.page(mdp, ranges={"x": (0, 6)}, at={"gamma": 0.1, "x": later}))
    page.press("Next breakpoint of gamma")
    assert page.box("gamma").input_value() == ("3/7" if root.is_Rational else "≈0.707106781")
    page.shows_actions(mdp, {0: ("now", "later"), 1: ("on",), 2: ("on",)})
    assert "regions 0 and 1" in page.status
    page.type(x=1)
    page.shows_optimum(mdp, x=1, gamma=Rational(page.box("gamma").input_value()))


def test_a_click_on_the_map_goes_to_the_region_drawn_there(show):
    page, regions = show(em.page(ROBOT, at=START)), em.solve(ROBOT).regions
    labels = page.host.locator(".map .number").all()
    assert len(labels) == 3
    for label in labels:
        label.click()
        point = {symbol: Rational(page.box(name).input_value()) for name, symbol in ROBOT.parameters.items()}
        assert regions[int(label.text_content())].condition.subs(point)


def test_no_number_outside_the_domain_or_where_no_formula_holds(show):
    page = show(em.page(ROBOT, at=START))
    page.type(gamma=1)
    assert "outside" in page.status
    page.shows_nothing()
    page = show(em.page(em.chain({0: {0: "1 - a", 1: "a"}, 1: {0: "b", 1: "1 - b"}})))
    page.type(a=0, b=0)
    assert "No formula" in page.status
    page.shows_nothing()


def test_a_whole_parameter_takes_no_fraction(show):
    n = sympy.Symbol("n", integer=True, positive=True)
    mdp = em.MDP({0: {"a": [(1, 0, n)], "b": [(1, 0, 3)]}}, discount=0.5)
    page = show(em.page(mdp, ranges={n: (1, 8)}))
    page.shows_optimum(mdp, n=int(page.box("n").input_value()))
    page.type(n=2.5)
    page.shows_nothing()


@pytest.mark.parametrize("options", [{"horizon": 3}, {"criterion": "average"}, {"objective": "min"}])
def test_other_criteria(show, options):
    mdp = examples.toymaker(advertising="p").replace(**options)
    page = show(em.page(mdp))
    for p in [0, 1, *em.solve(mdp).breakpoints, Rational(1, 7), Rational(9, 10)]:
        page.type(p=p if sympy.S(p).is_Rational else f"~{p.evalf(9)}")
        solution = page.shows_optimum(mdp, p=p)
    page.shows_backups(mdp.states[0], mdp, solution.q_values)


def test_named_rewards_with_a_price(show):
    pay = {"slow": (1, 0), "steady": ("5/2", 1), "fast": (3, 2)}
    table = {"s": {action: [(1, "s", {"gain": gain, "wear": wear})] for action, (gain, wear) in pay.items()}}
    mdp = em.MDP(table, discount=0.5, reward="gain - w*wear")
    page = show(em.page(mdp, at={"w": "1/2"}))
    solution = page.shows_optimum(mdp, w=Rational(1, 2))
    assert solution.greedy_actions["s"] == ("steady", "fast")
    page.shows_backups("s", mdp, solution.q_values)


@pytest.mark.parametrize(
    "mdp",
    [
        examples.admission_control(arrival="x", fee=4, capacity=3),
        examples.admission_control(fee="x", capacity=3, criterion="total", discount_rate="1/10"),
        examples.maintenance(durations={5: "x"}, assume="x > 0"),
        examples.maintenance(criterion="total", discount="x"),
        examples.selfish_mining(share="x", longest=2, assume="0 < x < 1"),
    ],
    ids=["rates", "discounted rates", "durations", "discounted durations", "ratio"],
)
def test_time_and_ratios(show, mdp):
    page = show(em.page(mdp))
    for x in [*(x for x in em.solve(mdp).breakpoints if x.is_Rational), Rational(1, 7), Rational(9, 10)]:
        page.type(x=x)
        solution = page.shows_optimum(mdp, x=x)
    for state in mdp.states[1], mdp.states[-1]:
        page.shows_backups(state, mdp, solution.q_values)


def test_a_chain_in_continuous_time(show):
    page = show(em.page(em.chain([["-a", "a"], [3, -3]], continuous=True), at={"a": 1}))
    page.shows_values({0: Rational(3, 4), 1: Rational(1, 4)})
    assert "give the rate" in page.texts(".model figcaption")[0]
    page = show(em.page(em.chain([[-4, 4], [0, 0]], continuous=True, initial=0)))
    page.shows_values({0: Rational(1, 4), 1: sympy.S.Zero})
    assert page.texts(".result") == ["time =\u00a00.25"]


def test_long_labels_are_not_cut_off(show):
    page = show(em.page(examples.hiv_therapy(years=3)))
    box = page.host.locator(".plot > svg").bounding_box()
    for label in (each.bounding_box() for each in page.host.locator(".axes text").all()):
        assert box["x"] <= label["x"] and label["x"] + label["width"] <= box["x"] + box["width"]
    assert page.host.locator(".name").evaluate_all("all => all.every(name => name.scrollWidth <= name.clientWidth)")


def test_an_inexact_model_has_its_sweeps_and_rounds(show):
    page = show(em.page(em.MDP({0: {"a": [(1, 0, 2**0.5 + 1e-9)], "b": [(1, 0, 1)]}}, discount=0.9)))
    assert page.texts(".result") == ["V ≈\u00a01.4142"]
    page.press("Policy iteration")
    assert page.texts(".result") == ["V ≈\u00a014.142"]


def test_what_a_tie_or_a_lower_q_means_is_said(show):
    loop = em.MDP({"s": {"stay": [(1, "s")], "go": [(1, "end", "r")]}}, discount=1, terminal=["end"])
    assert "One optimal policy takes go" in show(em.page(loop, at={"r": 1})).texts(".note")[0]
    ways = {"s": {"l": [(1, "a", "r")], "r": [(1, "b")]}, "a": {"x": [(1, "a", 1)]}, "b": {"x": [(1, "b", 2)]}}
    assert "ranked first by the mean gain" in show(em.page(em.MDP(ways, criterion="average"))).texts(".note")[0]
    later = {"s": {"on": [(1, "t")]}, "t": {"x": [(1, "s", "r")], "y": [(1, "s", 1)]}}
    page = show(em.page(em.MDP(later, discount=1, horizon=2, final_rewards={"t": 1}), at={"r": 1}))
    assert "In t, y gives way to x" in page.status


def test_sweeps_and_rounds(show):
    mdp = examples.gridworld_5x5()
    page = show(em.page(mdp, sweeps=5))
    for step in em.value_iteration(mdp, 5)[1:]:
        page.shows_values(step.values)
        page.shows_actions(mdp, step.greedy_actions)
        page.press("Next step")
    page.shows_backups((1, 2), mdp, step.q_values)
    page.press("Policy iteration")
    for step in em.policy_iteration(mdp):
        page.shows_values(step.values)
        page.shows_actions(mdp, {state: [action] for state, action in step.policy.items()})
        page.press("Next step")
    page.press("Optimum")
    page.shows_optimum(mdp)


def test_a_policy_with_a_parameter_of_its_own(show):
    mdp = examples.short_corridor()
    policy = {state: {"right": "p", "left": "1 - p"} for state in mdp.states if mdp.actions(state)}
    page, general = show(em.page(mdp, policy=policy)), em.evaluate(mdp, policy)
    for p in (0, 1, Rational(3, 5)):
        page.type(p=p)
        page.shows_values(general.at(p=p).values)
    page.shows_backups(mdp.states[0], mdp, general.at(p=p).q_values)
    assert "taken with probability 0.6" in page.texts(".badge")


def test_a_chain_shows_where_it_goes(show):
    page = show(em.page(em.chain({0: {0: "1 - p", 1: "p"}, 1: {0: "1/2", 1: "1/2"}}), at={"p": "1/4"}))
    page.shows_values({0: Rational(2, 3), 1: Rational(1, 3)})
    page = show(em.page(em.chain({0: {0: 1}, 1: {0: "1 - p", 2: "p"}, 2: {1: "1 - p", 3: "p"}, 3: {3: 1}})))
    page.type(p="1/2")
    page.press("Ending in 3")
    page.shows_values({i: Rational(i, 3) for i in range(4)})
    page.press("Steps to absorption")
    page.shows_values({i: sympy.S(i * (3 - i)) for i in range(4)})


def test_what_is_not_exact_is_marked(show):
    mdp = em.MDP({0: {"a": [(1, 0, "r")], "b": [(1, 0, 1)]}}, discount="exp(-1/500)")
    page = show(em.page(mdp, at={"r": 2}), "#show-fractions=1")
    assert page.texts(".result") == ["V ≈\u00a01001.0"] and page.places[0][0] == ""
    page = show(em.page(examples.racing_car().replace(discount=2**-0.5 + 1e-9)), "#show-fractions=1&show-track=2")
    assert "floating point" in page.status and all(text.startswith("≈") for _, text, _ in page.places)
