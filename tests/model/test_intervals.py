"""Interval probabilities, and intervals from counts."""

import pickle
import random
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import exactmdp as em

fit = em.learning.maximum_likelihood_model
LOG = [("s", "try", 1, "won")] * 70 + [("s", "try", 0, "lost")] * 30


def bet(win="0.4..0.8", lose="0.2..0.6", **options):
    outcomes = [(win, "won", 10), (lose, "lost", 0)]
    return em.MDP(
        {"s": {"bet": outcomes, "pass": [(1, "lost", 5)]}}, **{"discount": 1, "terminal": ["won", "lost"]} | options
    )


def test_the_worst_and_the_best_case_choose_differently():
    worst, best = em.solve(bet()), em.solve(bet(nature="best"))
    assert (worst.policy["s"], worst.values["s"], best.policy["s"], best.values["s"]) == ("pass", 5, "bet", 8)
    assert em.evaluate(bet(), {"s": "bet"}).values["s"] == 4
    assert em.solve(bet(objective="min")).values["s"] == 5


def test_results_print_verify_and_pickle():
    best = em.solve(bet(nature="best"))
    assert "in the best case" in str(best)
    assert pickle.loads(pickle.dumps(best)).resolved == best.resolved == bet("0.8", "0.2")
    assert em.verify(bet(), {"s": "5"}).ok
    assert not em.verify(bet(), {"s": "8"}).ok


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"win": "0.1..0.3"}, "state 's', action 'bet': the intervals hold no distribution, as their high ends sum to"),
        ({"win": "0.9..1"}, "low ends sum to"),
        ({"win": "0.8..0.4"}, "next state 'won': the interval 0.8..0.4 is empty"),
        ({"win": "0.4..1.5"}, r"outside \[0, 1\]"),
        ({"win": "0..0.8", "lose": "0.2..1"}, "must not be able to rule an outcome out"),
        ({"criterion": "average"}, "intervals.*'average'"),
        ({"nature": "wrost"}, "'worst'"),
    ],
)
def test_bad_intervals(arguments, message):
    with pytest.raises(em.ExactMDPError, match=message):
        em.solve(bet(**arguments))


@pytest.mark.parametrize("method", ["exact", "numeric"])
@pytest.mark.parametrize("seed", range(2))
def test_larger_models_solve_the_robust_equation(seed, method):
    """With nature's reply found by a linear program."""
    rng, size = random.Random(seed), 40
    ends = [(Fraction(k, 10), Fraction(k + 3, 10)) for k in (0, 1, 2, 3)]
    moves = {(s, a): [(t, rng.randint(-5, 5)) for t in rng.sample(range(size), 4)] for s in range(size) for a in "xy"}
    rows = [
        (*pair, t, em.between(*e), r) for pair, listed in moves.items() for (t, r), e in zip(listed, ends, strict=True)
    ]
    found = em.solve(em.from_rows(rows, discount=0.9), method=method)

    def q(pair):
        worth = [r + 0.9 * float(found.values[t]) for t, r in moves[pair]]
        return optimize.linprog(worth, A_eq=np.ones((1, 4)), b_eq=[1], bounds=np.array(ends, float)).fun

    assert found.exact == (method == "exact")
    for s in range(size):
        assert float(found.values[s]) == pytest.approx(max(q((s, a)) for a in "xy"), abs=1e-8)


def test_intervals_from_counts_share_the_risk_among_their_ends():
    """Three next states have six ends, and beyond each lies at most a sixth of 5%."""
    model = fit(LOG, discount=0.9, confidence=0.95, terminal=["won", "lost"])
    (never, *_), _, (won, *_), _ = model.outcomes("s", "try")
    low, high = float(won.low), float(won.high)
    assert stats.binom.sf(69, 100, low) <= 0.05 / 6 < stats.binom.sf(69, 100, low + 1e-4)
    assert stats.binom.cdf(70, 100, high) <= 0.05 / 6 < stats.binom.cdf(70, 100, high - 1e-4)
    assert (never.low, float(never.high)) == (0, pytest.approx(1 - (0.05 / 6) ** 0.01, abs=1e-4))


def test_an_outcome_that_was_never_seen_may_pay_the_least():
    """Ten wins in ten are not rare enough unless the chance is below (0.05/12)^(1/10), or 0.578."""
    log = [("s", "new", 1, "won")] * 10 + LOG * 10
    best = em.solve(fit(log, discount=0.9, confidence=0.95, terminal=["won", "lost"]))
    assert float(best.q_values["s", "new"]) == pytest.approx((0.05 / 12) ** 0.1, abs=1e-4)
    assert best.policy["s"] == "try"


@pytest.mark.parametrize("rewards", [[0, 1, 1], [0, 1, 3, 4, 4, 4]])
def test_intervals_cover_the_mean_of_rewards_that_vary(rewards):
    rng, mean, misses, widths = random.Random(0), Fraction(sum(rewards), len(rewards)), 0, []
    for _ in range(40):
        log = [("s", "a", rng.choice(rewards), "end") for _ in range(200)]
        model = fit(log, discount=0.5, confidence=0.9, terminal=["end"])
        low, high = (em.solve(model.replace(nature=case)).values["s"] for case in ("worst", "best"))
        misses += not low <= mean <= high
        widths.append((high - low) / max(rewards))
    assert misses <= 4 and 0.1 < min(widths) <= max(widths) < 0.25


def test_what_a_horizon_with_intervals_does_not_serve_gives_no_false_advice():
    outcomes = [("0.2..0.8", "s", {"x": 1}), ("0.2..0.8", "end", {"y": 1})]
    mdp = em.MDP(
        {"s": {"a": outcomes}}, terminal=["end"], discount=1, horizon=2, reward="x", final_rewards={"s": {"x": 3}}
    )
    assert em.solve(mdp).stage(0).totals["x"]["s"] == 3
    with pytest.raises(em.ExactMDPError, match="a policy for each step"):
        _ = em.solve(mdp).variance


def test_a_flat_log_may_be_a_data_frame():
    frame = pd.DataFrame(LOG, columns=["state", "action", "reward", "next_state"])
    assert em.solve(fit(frame, discount=1, terminal=["won", "lost"])).values["s"] == Fraction(7, 10)


def test_a_state_seen_only_at_the_end_is_not_terminal_without_a_word():
    with pytest.raises(em.ExactMDPError, match=r"never leaves 'won', 'lost'.*terminal="):
        fit(LOG, discount=0.9)
    with pytest.warns(UserWarning, match="never leaves 'won'"):
        fit([[LOG[0]]], discount=0.9)
    with pytest.raises(em.ExactMDPError, match="'lost'"):
        fit(LOG, discount=0.9, terminal=["won"])
