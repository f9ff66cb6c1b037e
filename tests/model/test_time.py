"""Durations, rates and Blackwell optimality, against derivations."""

import pickle
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import sympy
from sympy import Rational

import exactmdp as em

LOOP = {"s": {"a": [(1, "s", 6)]}}


def test_a_duration_discounts_what_follows():
    gamma = sympy.Symbol("gamma")
    value = em.evaluate(em.MDP(LOOP, discount=gamma, durations={"s": {"a": 3}})).values["s"]
    assert sympy.cancel(value - 6 / (1 - gamma**3)) == 0


def test_a_sweep_counts_durations():
    trace = em.value_iteration(em.MDP(LOOP, discount=0.5, durations={"s": {"a": 2}}), 2)
    assert trace[2].values["s"] == 6 + Rational(6, 4)
    assert "6 + 0.25 × 6 = 7.5" in str(em.explain(trace[2], "s"))


def test_the_queue_with_limited_room_in_closed_form():
    """M/M/1/K spends a share of the time in n that is proportional to (lambda/mu)^n."""
    arrival, service, room = *sympy.symbols("lambda mu"), 5
    generator = sympy.zeros(room + 1)
    for n in range(room):
        generator[n, n + 1], generator[n + 1, n] = arrival, service
    generator -= sympy.diag(*(generator * sympy.ones(room + 1, 1)))
    found, load = em.evaluate(em.chain(generator, continuous=True)), arrival / service
    for n, share in found.stationary_distribution.items():
        assert sympy.cancel(share - load**n * (1 - load) / (1 - load ** (room + 1))) == 0
    assert sympy.cancel(found.hitting_time([2])[0] - (2 / arrival + service / arrival**2)) == 0


def test_a_lump_is_paid_at_the_jump_and_a_rate_until_then():
    mdp = em.from_rates(
        {"s": {"a": [("q", "end", 5)]}}, reward_rates={"s": {"a": 2}}, discount_rate="b", terminal=["end"]
    )
    q, b = sympy.symbols("q b")
    assert sympy.cancel(em.evaluate(mdp).values["s"] - (2 + 5 * q) / (q + b)) == 0


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (
            lambda: em.MDP(LOOP, discount=0.5, durations={"s": {"a": -1}}),
            "state 's', action 'a': the duration -1 is neg",
        ),
        (lambda: em.MDP(LOOP, discount=0.5, durations={"s": {"a": 0}}), "no time passes"),
        (lambda: em.MDP(LOOP, discount=0.5, durations={"s": {"b": 2}}), "durations.*'b'"),
        (lambda: em.MDP(LOOP, discount=0.5, durations={"s": {"a": 2}}, horizon=3), "horizon"),
        (
            lambda: em.from_rates({0: {"a": [(-2, 1)]}, 1: {"a": [(1, 0)]}}, criterion="average"),
            "the rate -2 is negative",
        ),
        (lambda: em.from_rates({0: {"a": [(1, 0)]}}, discount=0.9), "discount_rate"),
        (lambda: em.chain([[-1, 2], [1, -1]], continuous=True), "row sums to 0, and this one to 1"),
        (lambda: em.chain([[1, 1], [2, -2]], continuous=True), "state 0: .*this one to 2"),
        (lambda: em.chain([["-a", "b"], [0, 0]], continuous=True), "row sums to 0"),
        (lambda: em.chain([[-1, 1], [2, -2]]), "generator's rates, give continuous=True"),
        (lambda: em.chain([[0, "1..2"], [2, 0]], continuous=True), "a rate cannot be an interval"),
        (lambda: em.chain([["a", "b"], [2, 0]], continuous=True).subs(a=-1, b=1), "-1"),
    ],
)
def test_bad_times(make, message):
    with pytest.raises(em.ExactMDPError, match=message):
        make()


@pytest.mark.parametrize(
    "use",
    [
        lambda mdp: em.to_arrays(mdp, layout="action-first"),
        lambda mdp: em.learning.q_learning(mdp, episodes=2),
    ],
)
def test_what_would_ignore_durations_refuses_them(use):
    with pytest.raises(em.ExactMDPError, match="with durations"):
        use(em.MDP(LOOP, discount=0.5, durations={"s": {"a": 2}}))


def test_a_symbolic_loop_is_a_rate_however_it_is_spelt():
    mdp = em.from_rates({0: {"a": [("10 - x", 0), ("x", 1)]}, 1: {"a": [(10, 0, 1)]}}, criterion="average")
    assert em.evaluate(mdp).at(x=10).values[0] == 5


def test_a_generator_in_single_precision():
    rates = np.random.default_rng(0).random((4, 4)).astype("f4")
    shares = em.evaluate(em.chain(generator := rates - np.diag(rates.sum(1)), continuous=True)).stationary_distribution
    assert np.asarray(shares) @ generator == pytest.approx(0, abs=1e-6)


def test_every_way_in_reads_reward_rates_and_lumps_alike(tmp_path):
    """The machine is up 4/5 of the time, earning 10, and is mended at the rate 4/5, for 2 each time."""
    (path := tmp_path / "rates.csv").write_text(
        "state,action,next_state,rate,reward,reward_rate\nup,a,down,1,0,10\ndown,a,up,4,-2,\n"
    )
    arrays = {"earned": np.array([10, 0]), "paid": np.array([[[0, 0], [2, 0]]])}
    options = {"layout": "action-first", "continuous": True, "criterion": "average"}
    for mdp in (
        em.load(path, criterion="average"),
        em.from_rows(pd.read_csv(path), criterion="average"),
        em.from_arrays([[[-1, 1], [4, -4]]], arrays, reward="earned - paid", **options),
    ):
        assert set(em.solve(mdp).values.values()) == {Rational(32, 5)}
    assert em.solve(em.from_arrays([[[-1, 1], [4, -4]]], [10, 0], **options)).values[0] == 8
    assert em.solve(em.from_arrays([[[-1, 1], [4, -4]]], arrays["paid"], **options)).values[0] == Rational(8, 5)


def test_a_data_frames_durations():
    frame = pd.DataFrame(
        [("s", "a", "s", 0.5, 6, 4)] * 2, columns=["state", "action", "next_state", "probability", "reward", "duration"]
    )
    assert em.solve(em.from_rows(frame, criterion="average")).values["s"] == Rational(3, 2)
    with pytest.raises(em.ExactMDPError, match="action 'a': its rows have the duration 4 and 5"):
        em.from_rows(frame.assign(duration=[4, 5]), criterion="average")


def test_a_graph_gives_durations_and_reward_rates():
    assert "takes 2" in em.plot.graph(em.examples.maintenance()).dot
    assert "takes 4" in em.plot.graph(em.MDP(LOOP, discount=0.5, durations={"s": {"a": 4}})).dot
    assert "reward rate 7" in em.plot.graph(em.examples.admission_control(holding=-7)).dot


def test_a_timed_result_is_verified_explained_and_pickled():
    mdp = em.MDP(LOOP, criterion="average", durations={"s": {"a": 4}})
    assert em.verify(mdp, {"s": "1.5"}).ok
    assert not em.verify(mdp, {"s": "6"}).ok
    assert "6 + h(s) - 4 × g" in str(em.explain(best := em.solve(mdp), "s"))
    assert pickle.loads(pickle.dumps(best)).values["s"] == Rational(3, 2)


def test_blackwell_prefers_the_same_total_sooner():
    """Both ways have gain 0 and bias 2, but 2 now beats 2 a step later at every discount."""
    ways = {"late": [(1, "t", 0)], "soon": [(1, "end", 2)]}
    mdp = em.MDP({"s": ways, "t": {"go": [(1, "end", 2)]}, "end": {"stay": [(1, "end")]}}, criterion="blackwell")
    assert em.solve(mdp).greedy_actions["s"] == ("soon",)


def queue(size, **options):
    def served(n, chance, cost):
        return [
            ("3/10", min(n + 1, size - 1), -n - cost),
            (chance, max(n - 1, 0), -n - cost),
            (Fraction(7, 10) - chance, n, -n - cost),
        ]

    speeds = {"slow": (Fraction(1, 5), 0), "fast": (Fraction(3, 5), 9)}
    return em.MDP({n: {a: served(n, *speed) for a, speed in speeds.items()} for n in range(size)}, **options)


def open_grid(**options):
    return em.gridworld("G....\n.....\n.....\n.....\n.....", exits={"G": 0}, step_reward=-1, slip=0.2, **options)


@pytest.mark.parametrize("make", [lambda **options: queue(100, **options), open_grid])
def test_blackwell_on_larger_models_is_the_optimum_very_near_discount_1(make):
    near = em.solve(make(discount=1 - Fraction(1, 10**40)), method="exact")
    assert dict(em.solve(make(discount=1, criterion="blackwell")).greedy_actions) == dict(near.greedy_actions)
