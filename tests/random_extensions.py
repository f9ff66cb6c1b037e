"""Named rewards, constraints, frontiers, time, Blackwell optimality and intervals, each against its own definition.

Every check takes a seed, and returns what happened: "solved", or the kind of refusal that the oracle agrees with.
"""

import functools
import itertools
import random
from fractions import Fraction

import pytest
import sympy

import exactmdp as em
from tests import brute_force
from tests.brute_force import all_policies, chain, fixed_point, recurrent_classes, stationary
from tests.random_models import as_fraction, assert_values, random_model, random_policy

HALF, DISCOUNTS = Fraction(1, 2), (Fraction(1, 2), Fraction(9, 10))


def terminal(model):
    return [s for s in model if not model[s]]


def mapped(model, outcome):
    return {s: {a: [outcome(s, a, *o) for o in listed] for a, listed in model[s].items()} for s in model}


def endless(model):
    """With each way out leading back to the first state."""
    return mapped({s: model[s] for s in model if model[s]}, lambda s, a, p, t, r: (p, t if model[t] else 0, r))


def with_names(rng, model, pools):
    """Each outcome's reward is called "a", and it gets one more from each pool."""
    drawn = {(s, a): {name: rng.choice(pool) for name, pool in pools.items()} for s in model for a in model[s]}
    return mapped(model, lambda s, a, p, t, r: (p, t, {"a": r} | drawn[s, a]))


def counting(model, **weights):
    return mapped(model, lambda s, a, p, t, r: (p, t, sum(w * r[name] for name, w in weights.items())))


def as_policy(found):
    return {s: {a: as_fraction(p) for a, p in e.items()} if isinstance(e, dict) else {e: 1} for s, e in found.items()}


def best_of(tables):
    return {s: max(table[s] for table in tables) for s in tables[0]}


def both_methods(mdp, expected, sign=1):
    solution = em.solve(mdp)
    assert_values(solution.values, expected, sign)
    assert_values(em.solve(mdp, method="numeric").values, expected, sign, may_fall_back=True)
    return solution


def check_totals(seed):
    rng = random.Random(seed)
    model, w = with_names(rng, random_model(rng), {"b": [0, 1, 2]}), Fraction(rng.randint(-3, 3), 2)
    criterion, discount = rng.choice([("total", HALF), ("total", Fraction(9, 10)), ("average", 1)])
    mdp = em.MDP(model, discount=discount, criterion=criterion, terminal=terminal(model), reward=f"a + ({w})*b")
    solution = both_methods(mdp, brute_force.optimal_values(counting(model, a=1, b=w), discount, criterion))
    policy = random_policy(rng, model)
    for result, followed in (
        (solution, as_policy(solution.policy)),
        (em.evaluate(mdp.replace(reward=None), policy), policy),
    ):
        for name in "ab":
            assert_values(
                result.totals[name],
                brute_force.policy_values(counting(model, **{name: 1}), followed, discount, criterion),
            )
    return "solved"


def ratios(top, bottom, policy):
    """By state, the expected ratio of the two long-run means; None if some class has no denominator."""
    (step, paid), spent = chain(top, policy), chain(bottom, policy)[1]
    known = {}
    for members in recurrent_classes(step):
        shares = stationary(step, members)
        if not (time := sum(p * spent[s] for s, p in shares.items())) and any(top[s] for s in members):
            return None
        known |= dict.fromkeys(members, sum(p * paid[s] for s, p in shares.items()) / (time or 1))
    return fixed_point(step, dict.fromkeys(step, 0), 1, [s for s in step if s not in known], known)


def check_ratio(seed):
    rng = random.Random(seed)
    model = with_names(rng, endless(random_model(rng)), {"b": rng.choice([[1, 2, 3], [0, 1, 1, 2], [1]])})
    sign, top, bottom = rng.choice((1, -1)), counting(model, a=1), counting(model, b=1)
    mdp = em.MDP(model, criterion="average", reward="a/b", objective="max" if sign > 0 else "min")
    tables = [ratios(counting(model, a=sign), bottom, policy) for policy in all_policies(model)]
    if None in tables:
        with pytest.raises(em.NoValueError, match="denominator is 0"):
            em.solve(mdp)
        return "no denominator"
    solution = both_methods(mdp, best_of(tables), sign)
    assert_values(solution.values, ratios(top, bottom, as_policy(solution.policy)))
    policy = random_policy(rng, model)
    assert_values(em.evaluate(mdp, policy).values, ratios(top, bottom, policy))
    return "solved"


def check_durations(seed):
    rng = random.Random(seed)
    model = random_model(rng)
    times = {s: {a: rng.choice([1, 1, 2, 3, 0]) for a in model[s]} for s in model if model[s]}
    spent, discount = mapped(model, lambda s, a, p, t, r: (p, t, times[s][a])), rng.choice([*DISCOUNTS, None])
    options = {"terminal": terminal(model), "durations": times} | (
        {"discount": discount} if discount else {"criterion": "average"}
    )
    if any(ratios(model, spent, policy) is None for policy in all_policies(model)):
        with pytest.raises(em.ExactMDPError, match="no time passes"):
            em.MDP(model, **options)
        return "no time"

    def values(policy):
        if not discount:
            return ratios(model, spent, policy)
        step = chain(mapped(model, lambda s, a, p, t, r: (p * discount ** times[s][a], t, 0)), policy)[0]
        return fixed_point(step, chain(model, policy)[1], 1, list(times), dict.fromkeys(terminal(model), 0))

    mdp, policy = em.MDP(model, **options), random_policy(rng, model)
    solution = both_methods(mdp, best_of(list(map(values, all_policies(model)))))
    assert_values(solution.values, values(as_policy(solution.policy)))
    for method in ("exact", "numeric"):
        assert_values(em.evaluate(mdp, policy, method=method).values, values(policy), may_fall_back=True)
    return "solved"


def check_rates(seed):
    """Against the uniformised model, which is an ordinary one."""
    rng, pace = random.Random(seed), 20
    model = mapped(random_model(rng), lambda s, a, p, t, r: (p * rng.choice([0, 1, 2, 5]), t, r))
    earning = {s: {a: rng.randint(-2, 2) for a in model[s]} for s in model}
    rate = rng.choice([HALF, 2, 0])

    def uniformised(s, a):
        paid = Fraction(earning[s][a] + sum(q * lump for q, _, lump in model[s][a])) / (pace + rate if rate else 1)
        return [
            *((Fraction(q) / pace, t, paid) for q, t, _ in model[s][a]),
            (1 - Fraction(sum(q for q, _, _ in model[s][a])) / pace, s, paid),
        ]

    plain = {s: {a: uniformised(s, a) for a in model[s]} for s in model}
    options = {"discount_rate": rate} if rate else {"criterion": "average"}
    mdp = em.from_rates(model, reward_rates=earning, terminal=terminal(model), initial=0, **options)
    settings = (Fraction(pace) / (pace + rate), "total" if rate else "average")
    solution = both_methods(mdp, brute_force.optimal_values(plain, *settings))
    step = chain(plain, as_policy(solution.policy))[0]
    assert_values(solution.stationary_distribution, dict.fromkeys(model, 0) | brute_force.limit(step)[0])
    sure = [
        s
        for s in model
        if s != 0
        and all(0 in brute_force.reachable(step | {0: {}}, t) for t in brute_force.reachable(step | {0: {}}, s))
    ]
    assert_values(
        solution.hitting_time([0]), fixed_point(step, dict.fromkeys(step, Fraction(1, pace)), 1, sure, {0: 0})
    )
    return "solved"


def check_blackwell(seed):
    """No breakpoint of such small models is within 10^-40 of 1."""
    rng, near_one = random.Random(seed), 1 - Fraction(1, 10**40)
    model, sign = random_model(rng), rng.choice((1, -1))
    signed = model if sign > 0 else brute_force.negated(model)
    mdp, best = (
        em.MDP(model, criterion="blackwell", terminal=terminal(model), objective="max" if sign > 0 else "min"),
        brute_force.optimal_values(signed, near_one),
    )
    for solution in (em.solve(mdp), em.solve(mdp, method="numeric")):
        assert_values(solution.values, brute_force.optimal_values(signed, 1, "average"), sign, may_fall_back=True)
        for s, tied in solution.greedy_actions.items():
            assert set(tied) == {
                a for a in model[s] if brute_force.action_value(signed[s][a], best, near_one) == best[s]
            }
            assert solution.policy[s] in tied
    return "solved"


def totals_from_start(model, names, policy, discount, criterion):
    return tuple(brute_force.policy_values(counting(model, **{n: 1}), policy, discount, criterion)[0] for n in names)


def random_setting(rng, model):
    """A model in which totals are finite: discounted, sure to end, or in the long run."""
    kind = rng.choice(["discounted", "discounted", "ending", "average"])
    if kind == "ending":
        leaking = {
            s: {
                a: [*((p * Fraction(3, 4), t, r) for p, t, r in o), (Fraction(1, 4), "end", o[0][2])]
                for a, o in model[s].items()
            }
            for s in model
        }
        return leaking | {"end": {}}, 1, "total"
    return (endless(model), 1, "average") if kind == "average" else (model, rng.choice(DISCOUNTS), "total")


def best_mixture(points, limits):
    """The greatest first total of a mixture whose others are within the limits, by trying every basis."""
    points, best = (
        [
            p
            for p in set(points)
            if not any(q != p and q[0] >= p[0] and all(map(Fraction.__le__, q[1:], p[1:], strict=True)) for q in points)
        ],
        None,
    )
    for size in range(1, len(limits) + 2):
        for chosen, tight in itertools.product(
            itertools.combinations(points, size), itertools.combinations(range(len(limits)), size - 1)
        ):
            equations = [({p: p[i + 1] for p in chosen}, limits[i]) for i in tight] + [(dict.fromkeys(chosen, 1), 1)]
            try:
                shares = brute_force.gauss(equations, chosen)
            except StopIteration:
                continue
            mixed = [sum(share * p[i] for p, share in shares.items()) for i in range(len(limits) + 1)]
            if min(shares.values()) >= 0 and all(map(Fraction.__le__, mixed[1:], limits, strict=True)):
                best = mixed[0] if best is None else max(best, mixed[0])
    return best


def check_constraints(seed):
    rng = random.Random(seed)
    model, discount, criterion = random_setting(
        rng, with_names(rng, random_model(rng, 4), {"b": [0, 1, 2], "c": [-1, 0, 3]})
    )
    names, signs = "abc"[: rng.choice((2, 2, 3))], [rng.choice((1, -1)) for _ in "abc"]

    def totals(policy):
        return tuple(
            Fraction(x * sign)
            for x, sign in zip(totals_from_start(model, names, policy, discount, criterion), signs, strict=False)
        )

    points = list(map(totals, all_policies(model)))
    limits = [(rng.choice(points)[i] + rng.choice(points)[i]) / 2 - (rng.random() < 0.1) for i in range(1, len(names))]
    bounds = [
        f"{n} {'<=' if sign > 0 else '>='} {sign * x}" for n, sign, x in zip(names[1:], signs[1:], limits, strict=False)
    ]
    options = {"discount": discount, "criterion": criterion, "terminal": terminal(model), "initial": 0, "reward": "a"}
    mdp, expected = (
        em.MDP(model, constraints=bounds, objective="max" if signs[0] > 0 else "min", **options),
        best_mixture(points, limits),
    )
    is_multichain = criterion == "average" and any(
        len(recurrent_classes(chain(model and counting(model, a=1), p)[0])) > 1 for p in all_policies(model)
    )
    try:
        solution = em.solve(mdp)
    except em.ExactMDPError as error:
        if is_multichain and "single recurrent class" in str(error):
            return "several classes"
        assert expected is None, error
        assert "no policy has" in str(error)
        return "infeasible"
    reached = totals(as_policy(solution.policy))
    assert reached[0] == expected == signs[0] * as_fraction(solution.initial_value)
    assert all(map(Fraction.__le__, reached[1:], limits, strict=True))
    assert sum(isinstance(entry, dict) for entry in solution.policy.values()) <= len(limits)
    for name in names:
        assert_values(
            solution.totals[name],
            brute_force.policy_values(counting(model, **{name: 1}), as_policy(solution.policy), discount, criterion),
        )
    prices = [as_fraction(price) * signs[0] * sign for price, sign in zip(solution.prices, signs[1:], strict=False)]
    assert min(prices) >= 0
    assert expected == max(
        p[0] + sum(price * (limit - x) for price, limit, x in zip(prices, limits, p[1:], strict=True)) for p in points
    )
    return "solved"


def check_constraints_in_symbols(seed):
    """One parameter or two, in a limit, a reward, a cost, the probabilities or the discount."""
    rng = random.Random(seed)
    model, discount, criterion = random_setting(
        rng, with_names(rng, random_model(rng, 3), {"b": [0, 1, 2], "c": [-1, 0, 3]})
    )
    names, sign = "abc"[: rng.choice((2, 2, 3))], rng.choice((1, -1))
    places = ["limit", "reward", "cost", "probability"] + ["discount"] * (discount < 1)
    symbols = dict(zip(rng.sample(places, rng.choice((1, 1, 2))), sympy.symbols("x y"), strict=False))
    spent = [totals_from_start(model, names, policy, discount, criterion) for policy in all_policies(model)]
    middle = [(rng.choice(spent)[i] + max(p[i] for p in spent)) / Fraction(2) for i in range(1, len(names))]

    def stated(given):
        """The model, its discount and its limits."""
        x = dict.fromkeys(places, HALF) | given

        def outcomes(s, a):
            extra = {"a": (4 * x["reward"] - 2) * int(a == "a"), "b": (2 * x["cost"] - 1) * int(s == 0), "c": 0}
            listed = [(p, t, {n: r[n] + extra[n] for n in r}) for p, t, r in model[s][a]]
            if "probability" not in given or a != "a":
                return listed
            return [*((p * x["probability"], t, r) for p, t, r in listed), (1 - x["probability"], *listed[-1][1:])]

        limits = [middle[0] + 3 * x["limit"] - 3 * HALF, *middle[1:]]
        return {s: {a: outcomes(s, a) for a in model[s]} for s in model}, given.get("discount", discount), limits

    table, gamma, limits = stated(symbols)
    mdp = em.MDP(
        table,
        discount=gamma,
        criterion=criterion,
        terminal=terminal(model),
        initial=0,
        reward="a",
        objective="max" if sign > 0 else "min",
        constraints=[f"{name} <= {limit}" for name, limit in zip(names[1:], limits, strict=True)],
        assume=[f"0 < {x} < 1" for x in symbols.values()],
    )

    def compare(regions, point):
        """How many of the regions hold at the point. Each must be right there."""
        table, gamma, limits = stated({place: point[x.name] for place, x in symbols.items()})
        at = {mdp.parameters[name]: sympy.Rational(x) for name, x in point.items()}
        holding = [region for region in regions if region.condition.subs(at)]
        pure = [totals_from_start(table, names, policy, gamma, criterion) for policy in all_policies(model)]
        pure = [tuple(map(Fraction, (sign * p[0], *p[1:]))) for p in pure]

        def there(formula):
            return as_fraction(sympy.S(formula).subs(at))

        for region in holding:
            mixed = {s: e if isinstance(e, dict) else {e: 1} for s, e in region.policy.items()}
            policy = {s: {a: there(p) for a, p in e.items() if there(p)} for s, e in mixed.items()}
            assert all(min(e.values()) > 0 and sum(e.values()) == 1 for e in policy.values())
            for name in names:
                true = brute_force.policy_values(counting(table, **{name: 1}), policy, gamma, criterion)
                assert {s: there(x) for s, x in region.totals[name].items()} == true
            assert all(there(region.totals[name][0]) <= limit for name, limit in zip(names[1:], limits, strict=True))
            prices = [sign * there(price) for price in region.prices]
            dual = max(p[0] + sum(y * (b - c) for y, b, c in zip(prices, limits, p[1:], strict=True)) for p in pure)
            assert min(prices) >= 0
            assert sign * there(region.initial_value) == best_mixture(pure, limits) == dual
        return len(holding) if best_mixture(pure, limits) is not None else None

    generic = [{name: Fraction(rng.randrange(1, 10007), 10007) for name in mdp.parameters} for _ in range(4)]
    special = [{name: Fraction(rng.randrange(1, 4), 4) for name in mdp.parameters} for _ in range(3)]
    is_multichain = criterion == "average" and any(
        len(recurrent_classes(chain(counting(model, a=1), p)[0])) > 1 for p in all_policies(model)
    )
    try:
        for point in [generic[0], special[0]]:
            if compare([], point) is None:
                with pytest.raises(em.ExactMDPError, match="no policy has" + "|single recurrent" * is_multichain):
                    em.solve(mdp, at=point)
            else:
                around = em.solve(mdp, at=point).regions
                assert compare(around, point) == 1
                assert all(compare(around, other) in (0, 1, None) for other in generic)
        solution = em.solve(mdp)
    except em.ExactMDPError as error:
        if is_multichain and "single recurrent class" in str(error):
            return "several classes"
        assert "no policy has" in str(error)
        assert "leave that range out" in str(error)
        assert compare([], point_named_in(str(error), mdp.parameters)) is None
        return "infeasible"
    assert all(compare(solution.regions, point) == 1 for point in generic)
    ends = [{"x": as_fraction(x)} for x in solution.breakpoints if x.is_Rational] if len(symbols) == 1 else []
    for point in [*special, *ends, *({n: as_fraction(x) for n, x in r.sample.items()} for r in solution.regions)]:
        compare(solution.regions, point)
    return "solved"


def point_named_in(message, names):
    """The middle of the range that an error starts with, or a point just beside its point."""
    numbers = message.partition(", constraints")[0]
    if len(names) == 1:
        low, high = (sympy.sympify(end.strip(" ~")) for end in numbers.removeprefix("for").split(" < x < "))
        return {"x": Fraction(float((low + high) / 2))}
    given = dict(pair.split(" = ") for pair in numbers.removeprefix("near ").split(", "))
    step = Fraction(1, 10**9)
    return {name: Fraction(x) + step + step**2 * i for i, (name, x) in enumerate(given.items())}


def check_frontier(seed):
    rng = random.Random(seed)
    model, discount, criterion = random_setting(rng, with_names(rng, random_model(rng), {"b": [0, 1, 2, 5]}))
    signs, points = [rng.choice((1, -1)) for _ in "ab"], set()
    for policy in all_policies(model):
        points.add(
            tuple(
                x * s for x, s in zip(totals_from_start(model, "ab", policy, discount, criterion), signs, strict=True)
            )
        )
    hull = []
    for x, y in sorted(p for p in points if not any(q != p and q[0] >= p[0] and q[1] >= p[1] for q in points)):
        while len(hull) > 1 and (hull[-1][1] - hull[-2][1]) * (x - hull[-1][0]) <= (y - hull[-1][1]) * (
            hull[-1][0] - hull[-2][0]
        ):
            hull.pop()
        hull.append((x, y))
    mdp = em.MDP(model, discount=discount, criterion=criterion, terminal=terminal(model), initial=0)
    found = em.frontier(mdp, {name: "max" if sign > 0 else "min" for name, sign in zip("ab", signs, strict=True)})
    expected = sorted((x * signs[0], y * signs[1]) for x, y in hull)
    assert [tuple(map(as_fraction, point.totals.values())) for point in found.points] == expected
    assert [
        totals_from_start(model, "ab", as_policy(point.policy), discount, criterion) for point in found.points
    ] == expected
    assert list(map(as_fraction, found.slopes)) == [
        (b[1] - a[1]) / (b[0] - a[0]) for a, b in itertools.pairwise(expected)
    ]
    return "solved"


@functools.cache
def vertices(ends):
    """Of the distributions within the intervals: all but one probability is at an end."""
    found = set()
    for free in range(len(ends)):
        for others in itertools.product(*(ends[:free] + ends[free + 1 :])):
            if ends[free][0] <= (rest := 1 - sum(others)) <= ends[free][1]:
                found.add((*others[:free], rest, *others[free:]))
    return found


def check_intervals(seed):
    """The values solve the robust Bellman equation, which here has one solution."""
    rng = random.Random(seed)
    model, discount, horizon = random_model(rng), rng.choice([*DISCOUNTS, 1]), rng.choice([None, None, 3])
    is_endless = discount == 1 and horizon is None
    if is_endless:
        model = {
            s: {
                a: [*((p * Fraction(3, 4), t, r) for p, t, r in o), (Fraction(1, 4), "end", 0)]
                for a, o in model[s].items()
            }
            for s in model
        } | {"end": {}}
    radii = [0, Fraction(1, 10), Fraction(1, 3), 1]
    model = mapped(
        model,
        lambda s, a, p, t, r: ((max(p - rng.choice(radii), p / 4 * is_endless), min(p + rng.choice(radii), 1)), t, r),
    )
    objective, nature = rng.choice((max, min)), rng.choice(("worst", "best"))
    reply = objective if nature == "best" else {max: min, min: max}[objective]
    options = {
        "discount": discount,
        "horizon": horizon,
        "terminal": terminal(model),
        "objective": objective.__name__,
        "nature": nature,
    }
    mdp = em.MDP(mapped(model, lambda s, a, ends, t, r: (em.between(*ends), t, r)), **options)

    def backup(values, policy):
        def q(listed):
            worth = [r + discount * values[t] for _, t, r in listed]
            return reply(
                sum(map(Fraction.__mul__, map(Fraction, p), worth, strict=True))
                for p in vertices(tuple(ends for ends, _, _ in listed))
            )

        if policy is None:
            return {s: objective(map(q, model[s].values()), default=0) for s in model}
        return {s: sum(share * q(model[s][a]) for a, share in policy.get(s, {}).items()) for s in model}

    for policy in (None, random_policy(rng, model)):
        run = functools.partial(em.solve, mdp) if policy is None else functools.partial(em.evaluate, mdp, policy)
        result, expected = run(), dict.fromkeys(model, 0)
        for _ in range(horizon or 0):
            expected = backup(expected, policy)
        if horizon is None:
            expected = backup({s: as_fraction(x) for s, x in result.values.items()}, policy)
        assert_values(result.values, expected)
        assert_values(run(method="numeric").values, expected, may_fall_back=is_endless)
        if policy is None or horizon is None:
            again = em.solve(result.resolved) if policy is None else em.evaluate(result.resolved, policy)
            assert_values(again.values, expected)
        if horizon is None:
            assert backup(expected, as_policy(result.policy)) == expected
    return "solved"


def check_in_symbols(seed):
    """Each region's formulas and policy, against the model that is solved afresh at points in it."""
    rng, x = random.Random(seed), sympy.Symbol("x")
    model = random_model(rng, 4)
    options = {"terminal": terminal(model), "assume": "0 < x < 1"}
    kind = rng.choice(["rates", "durations", "ratio", "blackwell", "intervals", "price"])
    if kind == "rates":
        rates = mapped(model, lambda s, a, p, t, r: (p * (x if s == 0 else rng.choice([1, 2])), t, r))
        mdp = em.from_rates(
            rates, state_rewards={0: 1}, **options, **rng.choice([{"discount_rate": 1}, {"criterion": "average"}])
        )
    elif kind == "durations":
        times = {s: {a: rng.choice([1, 2]) for a in model[s]} for s in model}
        mdp = em.MDP(
            model,
            **options,
            **rng.choice(
                [{"discount": x, "durations": times}, {"criterion": "average", "durations": times | {0: {"a": 3 * x}}}]
            ),
        )
    elif kind == "ratio":
        mdp = em.MDP(
            with_names(rng, endless(model), {"b": [1, 2], "c": [0, 1]}),
            criterion="average",
            reward="a/(b + 4*x*c)",
            assume="0 < x < 1",
        )
    elif kind == "blackwell":
        mdp = em.MDP(
            mapped(model, lambda s, a, p, t, r: (p, t, r + (4 * x - 2) * int(s == 0 and a == "a"))),
            criterion="blackwell",
            **options,
        )
    elif kind == "intervals":
        mdp = em.MDP(
            mapped(model, lambda s, a, p, t, r: (em.between(p * (1 - x), p + (1 - p) * x), t, r)),
            discount=0.9,
            horizon=rng.choice([None, 2]),
            **options,
        )
    else:
        mdp = em.MDP(with_names(rng, model, {"b": [0, 1, 2]}), discount=0.9, reward="a - (4*x - 1)*b", **options)
    regions = em.solve(mdp).regions
    for point in (sympy.Rational(k, 12) for k in range(1, 12)):
        there = em.solve(mdp.subs(x=point))
        holding = [region for region in regions if region.condition.subs(x, point)]
        assert holding or kind in ("blackwell", "intervals") or mdp.criterion == "average"
        for region in holding:
            assert {s: value.subs(x, point) for s, value in region.values.items()} == dict(there.values)
            assert em.verify(there.mdp, optimal_policy=dict(region.policy)).ok
    return "solved"


CHECKS = {name.removeprefix("check_"): check for name, check in list(globals().items()) if name.startswith("check_")}
