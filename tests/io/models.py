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
