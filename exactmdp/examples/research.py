"""Published models with several rewards, with time, or with both."""

from collections.abc import Iterator, Mapping
from typing import Any

import sympy

from exactmdp.algebra.numbers import whole
from exactmdp.model.builders import explore, from_rates
from exactmdp.model.mdp import MDP
from exactmdp.model.substitution import number

type Chains = tuple[int, int, str]  # the attacker's blocks, the others', and whether a race can be started or is on
type Outcome = tuple[object, object, Mapping[str, object]]

_HIV_COUNTS = {
    "A": {"A": 1251, "B": 350, "C": 116, "dead": 17},
    "B": {"B": 731, "C": 512, "dead": 15},
    "C": {"C": 1312, "dead": 437},
}
_HIV_CARE = {"A": 1701 + 1055, "B": 1774 + 1278, "C": 6948 + 2059}  # direct and community care, in pounds a year
_ZIDOVUDINE, _LAMIVUDINE = 2278, sympy.Rational(4173, 2)


def selfish_mining(*, share: object = "7/20", ties: object = 0, longest: int = 20, **options: Any) -> MDP:
    """A Bitcoin miner who may withhold blocks (Sapirshtein, Sompolinsky and Zohar, 2016).

    The attacker has this ``share`` of the power, and wins this fraction of the ``ties``. Neither chain may pass
    ``longest`` blocks, which the paper sets at 95. The reward is the attacker's fraction of the blocks that stand.
    """
    mine, tied, longest = number(share, "share"), number(ties, "ties"), whole(longest, "longest", 2)

    def actions(state: Chains) -> list[str]:
        own, theirs, fork = state
        found = ["adopt", *["override"] * (own > theirs)]
        if max(own, theirs) < longest:
            found += ["wait", *["match"] * (fork == "relevant" and own >= theirs)]
        return found

    def outcomes(state: Chains, action: str) -> list[Outcome]:
        own, theirs, fork = state
        if action == "match" or (action == "wait" and fork == "active"):
            won = (tied * (1 - mine), (own - theirs, 1, "relevant"), {"won": theirs})
            return [
                (mine, (own + 1, theirs, "active"), {}),
                won,
                ((1 - tied) * (1 - mine), (own, theirs + 1, "relevant"), {}),
            ]
        paid = {"adopt": {"lost": theirs}, "override": {"won": theirs + 1}}.get(action, {})
        own, theirs = {"adopt": (0, 0), "override": (own - theirs - 1, 0), "wait": (own, theirs)}[action]
        return [(mine, (own + 1, theirs, "irrelevant"), paid), (1 - mine, (own, theirs + 1, "relevant"), paid)]

    options = {"criterion": "average", "reward": "won/(won + lost)"} | options
    return explore((1, 0, "irrelevant"), actions, outcomes, **options)


def hiv_therapy(*, risk: object = "509/1000", years: int = 20, **options: Any) -> MDP:
    """One drug or two against HIV, in a cohort model (Chancellor and others, 1997, as Briggs and others teach it).

    A second drug, given for two years, multiplies each chance of getting worse by ``risk``. Costs are discounted by 6%
    a year, and life years not at all. A state is the therapy, the year and the stage of the illness.
    """
    ratio, years = number(risk, "risk"), whole(years, "years")

    def outcomes(state: object, therapy: str) -> Iterator[Outcome]:
        _, year, stage = state if isinstance(state, tuple) else (therapy, 0, "A")
        counts, is_combined = _HIV_COUNTS[stage], therapy == "combination" and year < 2
        worse = {
            s: sympy.Rational(n, sum(counts.values())) * (ratio if is_combined else 1)
            for s, n in counts.items()
            if s != stage
        }
        for target, chance in ({stage: 1 - sum(worse.values())} | worse).items():
            if target == "dead":
                yield chance, "end", {}
            else:
                cost = _HIV_CARE[target] + _ZIDOVUDINE + _LAMIVUDINE * int(is_combined)
                paid = {"life_years": 1, "cost": cost / sympy.Rational(106, 100) ** (year + 1)}
                yield chance, "end" if year + 1 == years else (therapy, year + 1, target), paid

    def actions(state: object) -> list[str]:
        return [state[0]] if isinstance(state, tuple) else ["monotherapy", "combination"]

    usual: dict[str, Any] = {"discount": 1, "terminal": ["end"], "reward": "wtp*life_years - cost"}
    return explore("start", actions, outcomes, **usual | options)


def maintenance(**options: Any) -> MDP:
    """When to repair a machine that wears out (Tijms, *A First Course in Stochastic Models*, chapters 6 and 7).

    A machine in condition 1 is new, and in 5 it has failed. A repair takes a day, or two after a failure.
    """
    wear = {
        1: {1: 0.9, 2: 0.1},
        2: {2: 0.8, 3: 0.1, 4: 0.05, 5: 0.05},
        3: {3: 0.7, 4: 0.1, 5: 0.2},
        4: {4: 0.5, 5: 0.5},
    }
    transitions: dict[int, dict[str, object]] = {
        s: {"run": [(p, t) for t, p in row.items()]} for s, row in wear.items()
    }
    for state, cost in {2: 7, 3: 7, 4: 5, 5: 10}.items():
        transitions.setdefault(state, {})["repair"] = [(1, 1, cost)]
    return MDP(transitions, **{"criterion": "average", "objective": "min", "durations": {5: 2}} | options)


def admission_control(
    *,
    arrival: object = 1,
    service: object = 1,
    fee: object = "fee",
    holding: object = 1,
    capacity: int = 5,
    **options: Any,
) -> MDP:
    """Whether to let a customer join a single queue, in continuous time (Naor, 1969).

    Each one who joins brings the ``fee``, and costs ``holding`` for each unit of time in the system.
    """
    cost, capacity = number(holding, "holding"), whole(capacity, "capacity")
    transitions = {}
    for waiting in range(capacity + 1):
        leaving = [(service, waiting - 1)] if waiting else []
        joining = {"admit": [(arrival, waiting + 1, fee), *leaving]} if waiting < capacity else {}
        transitions[waiting] = joining | {"refuse": leaving}
    rates = {waiting: -cost * waiting for waiting in transitions}
    return from_rates(transitions, **{"criterion": "average", "reward_rates": rates, "initial": 0} | options)
