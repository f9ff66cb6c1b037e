import sys

import matplotlib.pyplot as plt
import numpy as np
import pytest

import exactmdp as em
from tests.plot.reading import AWKWARD, assert_legible, caption, legend, texts

ROBOT = em.examples.recycling_robot(alpha=0.8, beta=0.6, r_search=2, r_wait=1)


def test_curves_follow_the_optimum_and_mark_the_breakpoint():
    ax = em.plot.values_against(ROBOT, "gamma", states=["low"])
    g, drawn = ax.lines[0].get_data()
    shown = np.isfinite(drawn)
    assert shown.sum() >= len(g) - 2
    g = g[shown]
    np.testing.assert_allclose(drawn[shown], np.maximum(1, 2 * g / (1 + g / 5)) / (1 - g))
    assert [label.get_text() for label in ax.child_axes[0].get_xticklabels()] == ["5/9"]
    assert ax.get_xlim() == (0, 1)
    assert ax.get_ylim()[1] < 50


def test_an_unbounded_parameter_shows_every_breakpoint():
    ax = em.plot.values_against(em.examples.world_4x3(step_reward="r"))
    marks = [segment[0, 0] for segment in ax.collections[-1].get_segments()]
    assert marks == pytest.approx([-1.6497, -1.5643, -0.7311, -0.4526, -0.0850, -0.0448, -0.0274, -0.0221, 0], abs=1e-4)
    assert texts(ax) == ["+∞"]


def test_a_policys_own_parameter():
    coin = em.MDP({"s": {"stop": [(1, "end", 1)], "stay": [(1, "s")]}}, terminal=["end"], discount=0.5)
    p, drawn = em.plot.values_against(coin, policy={"s": {"stop": "p", "stay": "1 - p"}}).lines[0].get_data()
    np.testing.assert_allclose(drawn, 2 * p / (1 + p))


def test_the_map_colours_each_pixel_by_its_best_action():
    choice = em.MDP({"s": {"a": [(1, "end", "x^2")], "b": [(1, "end", "y")]}}, terminal=["end"], discount=1)
    ax = em.plot.regions(choice, "y", limits={"x": (0, 2), "y": (0, 1)}, resolution=40)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("$y$", "$x$")
    [colour] = [
        p.get_facecolor() for p, t in zip(ax.get_legend().get_patches(), legend(ax), strict=True) if "s: a" in t
    ]
    centres = (np.arange(40) + 0.5) / 40
    painted = np.isclose(ax.images[0].get_array(), colour[:3]).all(axis=2)
    assert (painted == ((2 * centres[:, None]) ** 2 > centres)).all()


def test_backups_show_values_and_the_best_action():
    solution = em.solve(ROBOT.subs(gamma=0.9))
    ax = em.plot.backup(solution, "low")
    assert {"low\n900/59", "recharge\n900/59", "prob. 2/5\nreward −3", "max"} <= set(texts(ax))
    assert sum(line.get_linewidth() > 2 for line in ax.lines) == 1
    under_policy = texts(em.plot.backup(ROBOT, "high", "search", policy={"high": "search", "low": "wait"}))
    assert "wait" in under_policy
    assert not {"max", "recharge"} & set(under_policy)
    last_step = em.solve(ROBOT.subs(gamma=1).replace(horizon=3)).stage(1)
    assert {"high\n2", "high\n0"} <= set(
        texts(em.plot.backup(last_step, "high", "wait")) + texts(em.plot.backup(last_step, "high"))
    )


def awkward_model():
    transitions = {name: {name: [(1, AWKWARD[0], 1)]} for name in AWKWARD}
    return em.MDP(transitions, discount="g", grid=[AWKWARD])


def test_names_stay_text_in_matplotlib():
    mdp = awkward_model()
    pictures = [em.plot.values_against(mdp), em.plot.grid(mdp.subs(g=0.5)), em.plot.backup(mdp, AWKWARD[0])]
    for ax in pictures:
        ax.figure.canvas.draw()  # as mathematics, the first name would not parse
    assert legend(pictures[0])[1:] == AWKWARD[1:]


def test_axes_name_their_symbols_in_mathematics():
    assert em.plot.values_against(ROBOT).get_xlabel() == r"$\gamma$"
    ax = em.plot.regions(em.examples.recycling_robot(alpha=0.8, r_search=2, r_wait=1), resolution=20)
    assert (ax.get_xlabel(), ax.get_ylabel()) == (r"$\beta$", r"$\gamma$")


def test_a_backup_puts_long_formulas_in_a_key():
    ax = em.plot.backup(em.evaluate(em.examples.recycling_robot(), {"high": "search", "low": "search"}), "low")
    assert {"low\n[1]", "search\n[1]", "high\n[2]"} <= set(texts(ax))
    assert "[4]" in caption(ax)
    assert_legible(ax)


def test_a_backup_on_narrow_axes_shortens_its_words():
    ax = em.plot.backup(
        em.examples.recycling_robot(), "low", ax=plt.subplots(figsize=(5, 3.8), layout="constrained")[1]
    )
    assert "p: 1\nr: 0" in texts(ax)
    assert_legible(ax)


def test_a_wide_backup_is_legible():
    assert_legible(em.plot.backup(em.solve(em.examples.world_4x3()), (3, 2)))


def test_pictures_of_simulations_hold_their_numbers():
    runs = em.bandits.simulate(em.bandits.ten_armed_testbed(), em.bandits.Greedy(), steps=9, runs=5)
    ax = em.plot.bandit_runs(runs, show="best_arm")
    assert (ax.lines[0].get_ydata() == 100 * runs.best_arm_share).all()
    assert legend(ax) == ["Greedy()"]
    study = em.bandits.parameter_study(steps=3, runs=4)
    assert list(em.plot.parameter_study(study).lines[2].get_ydata()) == list(study.rewards["UCB"].values())
    curves = em.learning.learning_curves(em.examples.world_4x3(), "uniform", 5, runs=1)
    assert ([[1, 2, 5], curves.errors["ADP"]] == em.plot.learning_curves(curves).lines[1].get_xydata().T).all()


def test_a_missing_extra_names_the_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    monkeypatch.setitem(sys.modules, "pygraphviz", None)
    drawing = em.plot.graph(ROBOT)
    assert drawing.render("dot").startswith(b"digraph")
    for call in (drawing.render, lambda: em.plot.backup(ROBOT, "low")):
        with pytest.raises(em.ExactMDPError, match=r"pip install.*\[plot\]"):
            call()


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: em.plot.grid(ROBOT), "no layout"),
        (lambda: em.plot.grid({"a": 1}), "give a model"),
        (lambda: em.plot.grid(em.examples.world_4x3(step_reward="r")), "regions"),
        (lambda: em.plot.values_against(em.examples.recycling_robot()), "fix all but one"),
        (lambda: em.plot.values_against(ROBOT, "beta"), "unknown parameter"),
        (lambda: em.plot.values_against(ROBOT, between=(1, 0)), "two rising numbers"),
        (lambda: em.plot.regions(ROBOT), "two free parameters"),
        (lambda: em.plot.backup(ROBOT, "high", "recharge"), "unknown action"),
        (lambda: em.plot.graph(ROBOT, max_edges=3), "max_edges"),
        (lambda: em.plot.graph(ROBOT).save("graph.docx"), "unknown format"),
    ],
)
def test_bad_input_is_named(call, words):
    with pytest.raises(em.ExactMDPError, match=words):
        call()


def test_a_list_where_one_thing_belongs_is_named():
    robot = em.examples.recycling_robot(alpha=0.8, r_search=2, r_wait=1)
    with pytest.raises(em.ExactMDPError, match="one Matplotlib Axes"):
        em.plot.grid(em.examples.world_4x3(), ax=[None, None])
    with pytest.raises(em.ExactMDPError, match="unknown parameter"):
        em.plot.regions(robot, ["beta", "gamma"])
    with pytest.raises(em.ExactMDPError, match="unknown parameter"):
        em.plot.values_against(robot, ["gamma"])
