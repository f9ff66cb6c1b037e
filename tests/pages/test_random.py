"""Random small models under every criterion, on their borders and off them."""

import random

import pytest
import sympy

import exactmdp as em
from tests import random_regions


def check(page, mdp, point):
    """Returns whether there were numbers to check."""
    if "no number" in page.status:
        assert not any(region.condition.xreplace(point) for region in em.solve(mdp).regions)
        return False
    solution = em.solve(mdp.subs(point), method="exact")
    page.shows_values(solution.values)
    if mdp.criterion != "average":
        page.shows_actions(mdp, solution.greedy_actions)  # which gain-optimal actions are greedy rests on the bias
    return True


def check_model(show, seed):
    rng, symbols = random.Random(seed), sympy.symbols("x y")[: 1 + seed % 2]
    mdp = random_regions.with_parameters(rng, symbols, rng.choice(random_regions.SETTINGS))
    try:
        em.solve(mdp)
    except em.NoValueError:
        return 0
    if len(mdp.definition.store.actions) == len(mdp.states):  # with no choice, the page may show where the chain goes
        return 0
    page, checked = show(em.page(mdp)), 0
    for point in random_regions.random_points(rng, mdp, 8, 2):
        page.type(**{symbol.name: x for symbol, x in point.items()})
        checked += check(page, mdp, point)
        for i, (name, symbol) in enumerate(mdp.parameters.items()):
            if not page.host.locator(".slider").nth(i).locator(".marks button").count():
                continue
            page.press(f"{rng.choice(['Next', 'Previous'])} breakpoint of {name}")
            if not (text := page.box(name).input_value()).startswith("≈"):
                checked += check(page, mdp, point | {symbol: sympy.Rational(text)})
            page.type(**{name: point[symbol]})
    return checked


@pytest.mark.parametrize("seeds", [range(5), range(5, 10)], ids=str)
def test_a_page_agrees_with_solve(show, seeds):
    assert sum(check_model(show, seed) for seed in seeds) > 10
