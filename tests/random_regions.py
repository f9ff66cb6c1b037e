"""Random models with parameters. Each region's own formulas must equal the exact solution at points inside it."""

import random
from fractions import Fraction

import sympy

import exactmdp as em
from tests import brute_force
from tests.random_models import SETTINGS, as_fraction, random_model, random_options

X, Y = sympy.symbols("x y")
STEP = sympy.Rational(1, 10**12)


def with_parameters(rng, symbols, setting):
    model = random_model(rng, most_states=4 if len(symbols) == 1 else 3)
    options, pairs = random_options(rng, model, setting), [(s, a) for s in model for a in model[s]]
    kinds = rng.sample(
        ["reward", "reward", "probability", *["discount"] * (setting in ("discounted", "horizon"))], len(symbols)
    )
    for symbol, kind in zip(symbols, kinds, strict=True):
        if kind == "discount":
            options["discount"] = symbol
            continue
        for s, a in rng.sample(pairs, rng.randint(1, min(3, len(pairs)))):
            scale, (_, target, reward) = rng.choice((1, 1, -1, 2)), model[s][a][0]
            if kind == "reward":
                model[s][a] = [(p, t, r + scale * symbol) for p, t, r in model[s][a]]
            else:
                model[s][a] = [(symbol, target, reward), (1 - symbol, rng.choice(list(model)), rng.choice((0, reward)))]
    return em.MDP(model, **options)


def plain_model(mdp, sign):
    return {
        s: {a: [(as_fraction(p), t, sign * as_fraction(r)) for p, t, r in mdp.outcomes(s, a)] for a in mdp.actions(s)}
        for s in mdp.states
    }


def assert_right_at(mdp, region, point):
    fixed, sign = mdp.subs(point), 1 if mdp.objective == "max" else -1
    found = {s: sign * as_fraction(value.xreplace(point)) for s, value in region.values.items()}
    model, discount = plain_model(fixed, sign), as_fraction(fixed.discount)
    if mdp.horizon is None:
        policy = {s: {a: 1} for s, a in region.policy.items()}
        assert found == brute_force.optimal_values(model, discount, mdp.criterion), point
        assert found == brute_force.policy_values(model, policy, discount, mdp.criterion), point
    else:
        final = {s: sign * as_fraction(r) for s, r in (fixed.final_rewards or {}).items()}
        policies = [{s: {a: 1} for s, a in region.stage(k).policy.items()} for k in range(mdp.horizon, 0, -1)]
        assert found == brute_force.stages(model, discount, mdp.horizon, final)[-1], point
        assert found == brute_force.stages(model, discount, mdp.horizon, final, policies)[-1], point


def holding(solution, point):
    return [region for region in solution.regions if region.condition.xreplace(point)]


def random_points(rng, mdp, count, denominator):
    for _ in range(count):
        point = {
            s: sympy.Rational(rng.randint(-3 * denominator, 3 * denominator), denominator * rng.choice((1, 3)))
            for s in mdp.parameters.values()
        }
        if mdp.domain.xreplace(point):
            yield point


def solved(seed, symbols):
    rng = random.Random(seed)
    mdp = with_parameters(rng, symbols, SETTINGS[seed % len(SETTINGS)])
    try:
        return rng, mdp, em.solve(mdp)
    except em.NoValueError:
        return rng, mdp, None


def check_points(rng, mdp, solution):
    for region in solution.regions:
        sample = {symbol: region.sample[symbol] for symbol in mdp.parameters.values()}
        assert holding(solution, sample) == [region]
        assert_right_at(mdp, region, sample)
    for point in random_points(rng, mdp, 8, 1_000_003):  # never on a border
        [region] = holding(solution, point)
        assert_right_at(mdp, region, point)
    for point in random_points(rng, mdp, 16, 2):  # often on one
        regions = holding(solution, point)
        assert bool(regions) == bool(solution.condition.xreplace(point))
        assert regions or (mdp.discount == 1 and mdp.horizon is None)
        for region in regions:
            assert_right_at(mdp, region, point)
        if regions:
            [local] = em.solve(mdp, at=point).regions
            assert_right_at(mdp, local, point)
            assert_right_at(mdp, local, {symbol: local.sample[symbol] for symbol in point})


def check_line(seed):
    rng, mdp, solution = solved(seed, [X])
    if solution is None:
        return None
    check_points(rng, mdp, solution)
    for i, point in enumerate(solution.breakpoints):
        near = point if point.is_Rational else sympy.Rational(Fraction(str(point.evalf(30))))
        for region, side in zip(solution.regions[i : i + 2], (-STEP, STEP), strict=True):
            assert holding(solution, {X: near + side}) == [region]
            assert_right_at(mdp, region, {X: near + side})
            if point.is_Rational and region.condition.xreplace({X: point}):
                assert_right_at(mdp, region, {X: point})
            elif not point.is_Rational and region.condition.xreplace({X: point}):
                for state, value in solution.at(x=point).values.items():
                    formula = region.values[state].xreplace({X: point})
                    assert formula == value or abs(formula.evalf(60) - value.evalf(60)) < 1e-50
    return len(solution.regions)


def check_space(seed):
    rng, mdp, solution = solved(seed, [X, Y])
    if solution is None:
        return None
    check_points(rng, mdp, solution)
    return len(solution.regions)
