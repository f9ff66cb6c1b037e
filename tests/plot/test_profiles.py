import numpy as np
import pytest

import exactmdp as em
from tests.plot.reading import legend

GAMBLER = em.examples.gambler(goal=8)


def test_values_against_the_state():
    ax = em.plot.values_against(em.examples.random_walk())
    np.testing.assert_allclose(ax.lines[0].get_xydata(), [(state, state / 6) for state in range(1, 6)])
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("state", "$V^*$")
    assert list(em.plot.values_against(GAMBLER, between=(2, 4)).lines[0].get_xdata()) == [2, 3, 4]


def test_the_policy_shows_its_ties():
    only, tied = (line.get_xydata().tolist() for line in em.plot.values_against(GAMBLER, show="policy").lines)
    assert only == [[1, 1], [2, 2], [4, 4], [6, 2], [7, 1]]
    assert tied == [[3, 1], [3, 3], [5, 1], [5, 3]]  # stake all that is useful, or aim at half the goal


def test_named_actions_label_the_axis():
    ax = em.plot.values_against(em.examples.forest(), show="policy", policy={0: "wait", 1: "cut", 2: "cut"})
    assert [label.get_text() for label in ax.get_yticklabels()] == ["wait", "cut"]
    assert list(ax.lines[0].get_ydata()) == [0, 1, 1]


def test_each_sweep_is_a_curve_in_a_style_of_its_own():
    ax = em.plot.values_against(em.value_iteration(GAMBLER, 5), steps=[1, 2])
    assert legend(ax) == ["sweep 1", "sweep 2"]
    np.testing.assert_allclose(ax.lines[0].get_ydata(), [0, 0, 0, 0.4, 0.4, 0.4, 0.4])
    np.testing.assert_allclose(ax.lines[1].get_ydata(), [0, 0.16, 0.16, 0.4, 0.4, 0.64, 0.64])
    assert ax.lines[0].get_linestyle() != ax.lines[1].get_linestyle()


def test_an_infinite_value_is_marked_at_the_edge():
    mdp = em.MDP({0: {"go": [(1, 0, -1)]}, 1: {"go": [(1, "end", 1)]}}, terminal=["end"], discount=1)
    mark = em.plot.values_against(mdp).lines[1]
    assert (list(mark.get_xdata()), mark.get_marker()) == ([0], "v")


@pytest.mark.parametrize(
    ("subject", "options", "words"),
    [
        (em.examples.racing_car(), {}, "states are not numbers"),
        (GAMBLER, {"between": (20, 30)}, "no state lies"),
        (em.value_iteration(em.examples.gamblers_ruin(), 2), {}, "are formulas"),
        (em.value_iteration(GAMBLER, 2), {"parameter": "p"}, "against the state"),
        (em.value_iteration(GAMBLER, 2)[0], {"show": "policy"}, "no actions"),
    ],
)
def test_bad_input_is_named(subject, options, words):
    with pytest.raises(em.ExactMDPError, match=words):
        em.plot.values_against(subject, **options)
