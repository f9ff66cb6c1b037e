from collections import namedtuple

import matplotlib.pyplot as plt
import numpy as np
import pytest

import exactmdp as em
from tests.plot.reading import arrows, assert_legible, caption, cells, prose, shapes, texts

WORLD = em.examples.world_4x3()
LOTS = em.examples.car_rental(capacity=6, most_moved=2, requests=(1, 3), returns=(2, 1))


def pit_world(**options):
    return em.gridworld("..G\n.#P\nS..", **{"exits": {"G": 1, "P": -1}, "discount": 0.9} | options)


def ticks(axis):
    return [label.get_text() for label in axis.get_ticklabels()]


def test_the_gridworld_shows_the_books_values_ties_and_jumps():
    ax = em.plot.grid(em.examples.gridworld_5x5(), places=1)
    assert texts(ax)[:5] == ["22.0", "24.4", "22.0", "19.4", "17.5"]
    assert [arrows(ax)[0, c] for c in range(5)] == list(map(set, ["E", "NSEW", "W", "NSEW", "W"]))
    assert [arrows(ax)[1, c] for c in range(5)] == list(map(set, ["NE", "N", "NW", "W", "W"]))
    assert ax.yaxis_inverted()
    marks = {cell: found[1] for cell, found in cells(ax).items() if len(found) > 1}
    assert marks == {(0, 1): "A", (4, 1): "A′", (0, 3): "B", (2, 3): "B′"}
    assert "from B leads to B′ and pays +5" in prose(ax)


def test_walls_and_exits_have_no_arrows():
    found = arrows(em.plot.grid(em.solve(WORLD)))
    assert ["".join("".join(found.get((r, c), ".")) for c in range(4)) for r in range(3)] == ["EEE.", "N.N.", "NWWW"]
    ax = em.plot.grid(WORLD, values={(1, 1): "1/3"}, policy=lambda cell: {"U": 0.5, "L": 0.5, "R": 0})
    assert cells(ax) == {(2, 0): ["0.33", "start"], (0, 3): ["+1"], (1, 3): ["−1"]}
    assert arrows(ax)[2, 0] == {"N", "W"}
    assert (ticks(ax.xaxis), ticks(ax.yaxis)) == (["1", "2", "3", "4"], ["3", "2", "1"])


@pytest.mark.parametrize(
    ("mdp", "words"),
    [
        (pit_world(), "what entering it pays;"),
        (pit_world(step_reward=-0.04, slip=0.1, bump_reward=-2), "on top of the move's −0.04"),
        (pit_world(step_reward=-1), "on top of the move's −1"),
        (em.examples.world_4x3(edition=4), "what entering it pays;"),
        (WORLD, "marks an exit"),
    ],
)
def test_exits_show_what_they_pay(mdp, words):
    ax, last = em.plot.grid(mdp), len(mdp.grid[0]) - 1
    assert (cells(ax)[0, last], cells(ax)[1, last]) == (["+1"], ["−1"])
    assert (shapes(ax, "start"), shapes(ax, "exits")) == ([(2, 0)], [(0, last), (1, last)])
    assert words in prose(ax)
    assert not shapes(ax, "cliff")


def test_an_exit_that_pays_by_the_way_in_shows_the_range():
    moves = {"a": {"E": [(1, "goal", 8)]}, "b": {"W": [(1, "goal", 9)]}}
    mdp = em.MDP(moves, terminal=["goal"], discount=1, grid=[["a", "goal", "b"]])
    assert cells(em.plot.grid(mdp))[0, 1] == ["+8 to\n+9", "goal"]


def test_a_cliff_is_not_a_wall(tmp_path):
    em.save(em.examples.cliff_walking(fall_reward=-50), tmp_path / "cliff.json")
    ax = em.plot.grid(em.load(tmp_path / "cliff.json"))
    assert shapes(ax, "cliff") == [(3, column) for column in range(1, 11)]
    assert "cliff: −50" in texts(ax)
    assert (cells(ax)[3, 0], cells(ax)[3, 11]) == (["−13", "S"], ["0"])


@pytest.mark.parametrize("moves", [4, 9])
def test_the_wind_is_under_each_column(moves):
    ax = em.plot.grid(em.examples.windy_gridworld(moves=moves))
    assert [tick[2:] for tick in ticks(ax.xaxis)] == ["", "", "", "↑1", "↑1", "↑1", "↑2", "↑2", "↑1", ""]


def test_numbered_moves_become_arrows():
    ax = em.plot.grid(em.from_gymnasium("FrozenLake-v1", discount=0.9), policy=lambda state: state % 4)
    assert [arrows(ax)[0, column] for column in range(4)] == [{"W"}, {"S"}, {"E"}, {"N"}]
    assert (cells(ax)[3, 3], cells(ax)[1, 1]) == (["+1", "15"], ["0", "5"])


def test_infinite_and_symbolic_cells():
    corridor = em.gridworld("..G", step_reward=-1, exits={"G": 0}, discount=1)
    assert texts(em.plot.grid(corridor, policy={(0, 0): "W", (0, 1): "E"})) == ["−∞", "−1", "0"]
    assert texts(em.plot.grid(corridor.replace(discount="gamma"), policy=lambda _: "E"))[0] == r"$-1 - \gamma$"


def test_small_values_get_more_places():
    assert texts(em.plot.grid(em.gridworld("..G", exits={"G": "1/500"}, discount=0.5)))[:2] == ["0.0010", "0.0020"]


def test_long_formulas_go_to_a_key():
    ax = em.plot.grid(em.examples.gridworld_4x4(discount="gamma"), policy="uniform")
    marks = [[cells(ax)[row, column][0] for column in range(4)] for row in range(4)]
    assert marks[0] == ["0", "[1]", "[2]", "[3]"]
    assert marks == np.transpose(marks).tolist()
    assert caption(ax).count(r"\dfrac") == 5  # by symmetry, the 14 cells have five values
    assert_legible(ax)


def test_numbers_too_long_for_given_axes_become_a_colour_bar():
    figure, ax = plt.subplots(figsize=(1.5, 1.5))
    assert em.plot.grid(em.examples.gridworld_5x5(), ax=ax) is ax
    assert "22.00" not in texts(ax)
    assert figure.axes[1].get_ylim() == pytest.approx((11.68, 24.42), abs=0.01)


@pytest.mark.parametrize("layout", [None, "constrained", "tight"])
def test_given_axes_keep_room_for_the_title_and_the_caption(layout):
    _, (left, right) = plt.subplots(1, 2, figsize=(12, 5), layout=layout)
    em.plot.grid(pit_world(step_reward=-0.04), ax=left)
    assert "−0.74" in texts(em.plot.grid(WORLD, show="q", ax=right))
    assert_legible(left)


def test_formulas_too_long_for_given_axes_are_refused():
    with pytest.raises(em.ExactMDPError, match="leave out ax"):
        em.plot.grid(em.examples.gridworld_4x4(discount="g"), policy="uniform", ax=plt.subplots(figsize=(2, 2))[1])


def test_an_undefined_value_is_a_question_mark():
    assert cells(em.plot.grid(WORLD, values={(1, 3): float("nan")}))[0, 0] == ["?"]


def test_q_is_four_triangles():
    ax = em.plot.grid(em.gridworld("S.G", exits={"G": 8}, discount=0.5), show="q")
    written = {(round(t.get_position()[1], 1), round(t.get_position()[0], 1)): t.get_text() for t in ax.texts}
    # V is 4 and 8. Standing still halves it.
    assert [written[place] for place in [(-0.3, 1), (0.3, 1), (0, 1.3), (0, 0.7)]] == ["4", "4", "8", "2"]
    assert len(shapes(ax, "triangles")) == 8
    assert shapes(ax, "chosen") == [(0, 0.33), (0, 1.33)]


def test_q_of_a_learner_and_of_a_lone_action():
    moves = {"a": {"E": [(1, "b")], "W": [(1, "a")]}, "b": {"exit": [(1, "end", 1)]}}
    mdp = em.MDP(moves, terminal=["end"], discount=0.5, grid=[["a", "b"]])
    assert cells(em.plot.grid(mdp, show="q")) == {(0, 0): ["0.50", "0.25"], (0, 1): ["1.00"]}
    assert texts(em.plot.grid(mdp, show="q", values={("a", "W"): 0.75})) == ["0.75"]


def test_a_trace_is_rows_of_grids_on_one_scale():
    trace = em.value_iteration(em.examples.gridworld_4x4(), 3, policy="uniform")
    figure = em.plot.grid(trace, columns=3)
    assert [ax.get_title() for ax in figure.axes] == ["start", "sweep 1", "sweep 2", "sweep 3"]
    assert [ax.get_subplotspec().rowspan.start for ax in figure.axes] == [0, 0, 0, 1]
    assert [cells(ax)[0, 1] for ax in figure.axes] == [["0.00"], ["−1.00"], ["−1.75"], ["−2.44"]]
    assert {ax.images[0].get_clim() for ax in figure.axes} == {(-3, 0)}
    assert [ax.get_title() for ax in em.plot.grid(trace[2:]).axes] == ["sweep 2", "sweep 3"]
    assert cells(em.plot.grid(trace[2]))[0, 1] == ["−1.75"]


def test_a_long_trace_is_thinned_and_says_so():
    trace = em.value_iteration(em.gridworld("SG", exits={"G": 1}, discount=0.5), 40)
    figure = em.plot.grid(trace)
    sweeps = [int(ax.get_title().split()[1]) for ax in figure.axes[1:]]
    assert sweeps == sorted(set(sweeps))
    assert (sweeps[:3], sweeps[-1]) == ([1, 2, 3], 40)
    assert "12 of 41 steps" in figure.get_suptitle()
    assert [ax.get_title() for ax in em.plot.grid(trace, steps=[5, -1]).axes] == ["sweep 5", "sweep 40"]


def test_an_exit_shows_its_value_until_a_sweep_reaches_it():
    start, first, _ = em.plot.grid(em.value_iteration(WORLD, 2)).axes
    assert (cells(start)[0, 3], cells(first)[0, 3]) == (["0.00", "+1"], ["+1"])


def test_a_round_shows_the_policy_that_it_evaluated():
    trace = em.policy_iteration(em.gridworld("S.G", exits={"G": 1}, discount=0.5), start=lambda _: "W")
    panels = em.plot.grid(trace).axes
    assert [[arrows(ax)[0, c] for c in (0, 1)] for ax in panels] == [[{"W"}, {"W"}], [{"W"}, {"E"}], [{"E"}, {"E"}]]


def test_a_policy_map_labels_each_region_with_its_action():
    solution = em.solve(LOTS)
    ax = em.plot.grid(solution, show="policy", labels=("first lot", "second lot"))
    assert (ax.get_ylabel(), ax.get_xlabel()) == ("first lot", "second lot")
    assert (ticks(ax.yaxis), ticks(ax.xaxis)) == (list("6543210"), list("0123456"))
    found = {(6 - row, column): int(text.replace("−", "-")) for (row, column), [text] in cells(ax).items()}
    assert found == {state: solution.policy[state] for state in found}
    assert set(found.values()) == set(solution.policy.values())


def test_pairs_of_numbers_need_no_layout():
    stock = namedtuple("Stock", "nuts bolts")
    states = [stock(nuts, bolts) for nuts in (0, 10, 20) for bolts in (1, 2)]
    mdp = em.MDP(
        {s: {"sell": [(1, "end", sum(s))], "keep": [(1, "end", 11)]} for s in states}, discount=1, terminal=["end"]
    )
    ax = em.plot.grid(mdp)
    assert (ax.get_xlabel(), ax.get_ylabel(), ticks(ax.xaxis)) == ("nuts", "bolts", ["0", "10", "20"])
    assert [cells(ax)[1, column] for column in range(3)] == [["11", "keep"], ["11", "sell, keep"], ["21", "sell"]]


@pytest.mark.parametrize(
    "draw",
    [
        *(lambda make=make: em.plot.grid(make()) for name, make in em.examples.CATALOGUE.items() if "grid" in name),
        lambda: em.plot.grid(em.examples.cliff_walking()),
        lambda: em.plot.grid(WORLD, show="q"),
        lambda: em.plot.grid(em.value_iteration(WORLD, 4)),
        lambda: em.plot.grid(
            em.gridworld("S..G", step_reward="r", exits={"G": "R"}, discount="g"), policy=lambda _: "E"
        ),
        lambda: em.plot.grid(em.gridworld("S\n.\nG", exits={"G": -123456.5}, step_reward=-9e4, discount=1)),
        lambda: em.plot.grid(LOTS),
    ],
)
def test_grids_are_legible(draw):
    assert_legible(draw())


@pytest.mark.parametrize(
    ("subject", "options", "words"),
    [
        (WORLD, {"show": "Q*"}, "unknown show"),
        (WORLD, {"steps": [1]}, "give a trace"),
        (WORLD, {"labels": "xy"}, "both numbers"),
        (WORLD, {"show": "q", "values": {(1, 1): 0}}, "unknown state"),
        (WORLD, {"show": "policy", "values": {}}, "drop them"),
        (LOTS, {"show": "q"}, "plot.backup"),
        (em.value_iteration(WORLD, 1), {"steps": [2]}, "from 0 to 1"),
        (em.value_iteration(WORLD, 1), {"columns": 0}, "count of panels"),
        (em.value_iteration(WORLD, 1), {"ax": "any"}, "one step"),
        (em.value_iteration(WORLD, 1)[0], {"show": "q"}, "no Q"),
        (em.examples.gridworld_5x5(discount="gamma"), {"policy": "uniform"}, "fix parameters"),
    ],
)
def test_bad_input_is_named(subject, options, words):
    with pytest.raises(em.ExactMDPError, match=words):
        em.plot.grid(subject, **options)
    assert not plt.get_fignums()
