"""Models that use everything a file must hold."""

import sympy

import exactmdp as em


def every_option():
    """The model in samples/every_option_v1.*."""
    x = sympy.Symbol("x", positive=True)
    return em.MDP(
        {
            (0, 1): {"go": [("p", "no", x), ("1 - p", 7, "-1/3")], ("=1+1", True): [(1, "007", "sqrt(2)")]},
            "end": {},
            "no": {1: [(0.25, "7", 0.5), (0.75, "end", -2)]},
            7: {"-": [(1, "007")]},
            "7": {"#1": [(1, None)]},
            "007": {"γ, ↑": [(1, (0, 1), "10^30")]},
        },
        discount="gamma",
        terminal=["end", None],
        initial={"no": "1/3", 7: "2/3"},
        objective="min",
        horizon=3,
        final_rewards={"7": 4},
        state_rewards={"end": 1, (0, 1): "-x"},
        assume=["0 < p < 1/2", "x < 5"],
        grid=[[(0, 1), None], [7, "7"]],
    )


def workshop(**options):
    """Running fast gives 10 for a wear of 2, and 3 times in 10 needs a repair that wears 5 more."""
    fast = {"output": 10, "wear": 2}
    transitions = {
        "ok": {"fast": [(0.7, "ok", fast), (0.3, "worn", fast)], "slow": [(1, "ok", {"output": 4})]},
        "worn": {"repair": [(1, "ok", {"wear": 5})]},
    }
    return em.MDP(transitions, **{"discount": 0.9, "initial": "ok"} | options)


def version_2():
    """By name, the models in samples/*_v2.*, which between them use all that version 2 adds."""
    rates = {0: {"open": [("lambda", 1, {"fee": 3})], "shut": []}, 1: {"serve": [(2, 0)]}}
    bet = {"s": {"bet": [("0.4..0.8", "s", 10), (em.between("1/7", "q"), "end")], "stop": [(1, "end", 3)]}}
    return {
        "rewards": workshop(
            reward="price*output - wear",
            constraints=["wear <= 10", "output + wear >= 1/3"],
            durations={"worn": {"repair": 2}},
            state_rewards={"worn": {"wear": "1/2"}},
        ),
        "rates": em.from_rates(
            rates, reward_rates={1: {"serve": {"fuel": 1}}}, discount_rate="1/20", reward="fee - fuel"
        ),
        "intervals": em.MDP(bet, discount=0.5, terminal=["end"], nature="best"),
        "blackwell": workshop(reward="output", discount=1, criterion="blackwell"),
    }
