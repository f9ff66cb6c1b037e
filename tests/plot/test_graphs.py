import itertools
import re
from xml.etree import ElementTree

import numpy as np
import pytest

import exactmdp as em
from tests.plot.reading import AWKWARD

ROBOT = em.examples.recycling_robot()
BIRTH_DEATH = em.chain({2: {1: 1}, 0: {0: 0.5, 1: 0.5}, 1: {0: 0.25, 1: 0.5, 2: 0.25}})


def groups(drawing, kind):
    svg = ElementTree.fromstring(drawing.render())
    return [group for group in svg.iterfind(".//{*}g") if group.get("class") == kind]


def words(group):
    return "".join(text.text for text in group.iterfind(".//{*}text"))


def centres(drawing):
    """Where each state is drawn, with y upward."""
    rings = ((words(node), node.find("{*}ellipse")) for node in groups(drawing, "node"))
    return {name: complex(float(ring.get("cx")), -float(ring.get("cy"))) for name, ring in rings if name}


def middles(drawing):
    """The middle of each edge's control points."""
    paths = (re.findall(r"-?[\d.]+", edge.find("{*}path").get("d")) for edge in groups(drawing, "edge"))
    return [complex(*np.array(path, dtype=float).reshape(-1, 2).mean(axis=0)) for path in paths]


def test_the_graph_stresses_the_optimal_actions():
    dot = em.plot.graph(em.solve(ROBOT.subs(alpha=0.8, beta=0.6, r_search=2, r_wait=1, gamma=0.9))).dot
    stressed = [line.split('"')[1] for line in dot.splitlines() if "arrowhead=none" in line and "penwidth" in line]
    assert stressed == ["search", "recharge"]
    assert "V = 1000/59" in dot


def test_symbols_are_typeset():
    drawing = em.plot.graph(ROBOT)
    [edge] = [edge for edge in groups(drawing, "edge") if words(edge) == "1 − α, rsearch"]
    assert [text.text for text in edge.iterfind(".//{*}text") if text.get("baseline-shift") == "sub"] == ["search"]


@pytest.mark.parametrize("discount", ["g", 0.5])
def test_names_stay_text(discount):
    """Beside a formula a name is in an HTML label, and beside a number in a quoted one."""
    mdp = em.MDP({name: {name: [(1, AWKWARD[0], 1)]} for name in AWKWARD}, discount=discount)
    drawing = em.plot.graph(em.evaluate(mdp, {}))
    assert [words(node).split("V =")[0] for node in groups(drawing, "node") if words(node)] == AWKWARD
    assert sorted(map(words, groups(drawing, "edge"))) == sorted([*AWKWARD, *["1, 1"] * 4])


@pytest.mark.parametrize(
    ("mdp", "order"),
    [
        (em.examples.random_walk(), "0 1 2 3 4 5 6"),
        (em.examples.gamblers_ruin(), "0 1 2 3 4 5"),
        (em.examples.short_corridor(), "0 1 2 goal"),
        (BIRTH_DEATH, "0 1 2"),
    ],
)
def test_a_walk_lies_in_a_row(mdp, order):
    found = centres(em.plot.graph(mdp))
    assert sorted(found, key=lambda name: found[name].real) == order.split()
    assert len({centre.imag for centre in found.values()}) == 1


def test_positions_keep_their_shape():
    given = {"cool": (0, 0), "warm": (0.3, 0), "overheated": (0.3, 0.4)}
    for positions in (given, given.get):
        cool, warm, hot = centres(em.plot.graph(em.examples.racing_car(), positions=positions)).values()
        assert (hot - warm) / (warm - cool) == pytest.approx(4j / 3, abs=0.01)


@pytest.mark.parametrize("mdp", [BIRTH_DEATH, em.examples.random_walk(), em.examples.student_mrp()])
def test_a_chain_has_no_dots(mdp):
    assert "shape=point" not in em.plot.graph(mdp).dot


@pytest.mark.parametrize("positions", [None, {"a": (0, 0), "b": (1, 0), "c": (2, 0)}])
@pytest.mark.parametrize("actions", ["x", "xy"])
def test_no_two_edges_coincide(positions, actions):
    outcomes = [("1/6", target, reward) for target in "abc" for reward in (1, 2)]
    mdp = em.MDP({state: dict.fromkeys(actions, outcomes) for state in "abc"}, discount=0.5)
    found = middles(em.plot.graph(mdp, positions=positions))
    assert len(found) == (18 if actions == "x" else 42)
    assert min(abs(one - other) for one, other in itertools.combinations(found, 2)) > 1


def test_a_state_with_many_actions_gives_each_its_own_dot():
    mdp = em.MDP({"s": {k: [(1, "end", k)] for k in range(40)}}, terminal=["end"], discount=1)
    dots = [node.find("{*}ellipse") for node in groups(em.plot.graph(mdp), "node") if not words(node)]
    assert len({(dot.get("cx"), dot.get("cy")) for dot in dots}) == 40


def test_a_large_graph_follows_its_grid_or_spreads_out():
    found = centres(em.plot.graph(em.examples.gridworld_5x5()))
    assert (found["(0, 0)"] - found["(4, 0)"]) / (found["(4, 4)"] - found["(4, 0)"]) == pytest.approx(1j, abs=0.01)
    assert len(set(centres(em.plot.graph(em.examples.gambler(goal=16))).values())) == 17


def test_a_long_formula_is_broken_and_not_cut():
    formula = " + ".join(f"{k}*c^{k}" for k in range(2, 14))
    [edge] = groups(em.plot.graph(em.MDP({"s": {"go": [(1, "s", formula)]}}, discount=0.5)), "edge")
    assert re.sub(r"\s", "", words(edge)) == "1," + "+".join(f"{k}c{k}" for k in range(2, 14))
    assert len({text.get("y") for text in edge.iterfind(".//{*}text") if text.text == "c"}) > 1


@pytest.mark.parametrize(
    ("positions", "message"),
    [
        ([(0, 0), (1, 0)], r"give \{state"),
        ({"high": (0, 0)}, "none for 'low'"),
        ({"high": (0, 0), "low": (0, 0)}, "both at"),
        ({"high": (0, 0), "low": (0, float("nan"))}, "two numbers"),
        ({"hihg": (0, 0)}, "unknown state"),
    ],
)
def test_bad_positions_are_named(positions, message):
    with pytest.raises(em.ExactMDPError, match=message):
        em.plot.graph(ROBOT, positions=positions)
