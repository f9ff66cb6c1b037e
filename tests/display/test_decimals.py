"""``places=``, and what is shown without it."""

import decimal
import json
import random

import pytest
import sympy

import exactmdp as em
from exactmdp.io.export import FORMATS

WORLD = em.solve(em.examples.world_4x3())


def worth(reward):
    return em.solve(em.from_rows([("s", "a", "s", 1, reward)], discount=0))


def test_rounding_agrees_with_the_decimal_module():
    rng = random.Random(0)
    with decimal.localcontext(prec=80, rounding=decimal.ROUND_HALF_UP):
        for _ in range(300):
            top, bottom, places = rng.randint(-9999, 9999), rng.choice([8, 40, 2000, 7, 999]), rng.randint(0, 25)
            wanted = (decimal.Decimal(top) / bottom).quantize(decimal.Decimal(10) ** -places) + 0
            assert worth(f"{top}/{bottom}").text("s", places=places) == f"{wanted or abs(wanted):f}"


@pytest.mark.parametrize(
    ("reward", "places", "text"),
    [
        ("sqrt(2)", 30, "1.414213562373095048801688724210"),
        ("-exp(1)", 3, "-2.718"),
        ("2.675", 2, "2.68"),  # as a float it is below the half
        ("r/3 + 2", 2, "2 + 0.33*r"),
        ("r/100000", 2, "1e-05*r"),
        ("sqrt(r)/3", 2, "0.33*sqrt(r)"),
    ],
)
def test_irrational_numbers_halves_and_formulas(reward, places, text):
    assert (
        em.evaluate(em.from_rows([("s", "a", "s", 1, reward)], discount=0), method="exact").text("s", places=places)
        == text
    )


@pytest.mark.parametrize("format", FORMATS)
def test_every_format_takes_places(format):
    text = em.export(WORLD, format, places=3)
    assert "0.812" in text
    assert "9479" not in text
    assert "9479" in em.export(WORLD, format)


def test_rounded_json_is_not_called_exact():
    assert not json.loads(em.export(WORLD, "json", places=3))["exact"]


def test_tables_equations_and_files_take_places(tmp_path):
    assert WORLD.table(places=3).text() == WORLD.table().text(places=3)
    assert WORLD.q_values.latex((3, 3), "R", places=3) == "0.918"
    assert "0.50*V(cool)" in em.bellman_equations(em.examples.racing_car()).text(places=2)
    em.save(WORLD, tmp_path / "world.html", places=1)
    assert "<mn>0.8</mn>" in (tmp_path / "world.html").read_text(encoding="utf-8")
    with pytest.raises(em.ExactMDPError, match="saved exactly"):
        em.save(WORLD.mdp, tmp_path / "world.yaml", places=1)


@pytest.mark.parametrize("places", [-1, 1.5, "two", True])
def test_bad_places(places):
    with pytest.raises(em.ExactMDPError, match="places"):
        em.export(WORLD, places=places)


def test_a_long_fraction_is_shown_by_its_decimal_and_kept_whole():
    result = worth(sympy.Rational(10**20 + 1, 3 * 10**19))
    assert "~3.33333" in repr(result)
    assert "about" not in repr(result)
    assert result.text("s") == "100000000000000000001/30000000000000000000"
    assert result.text("s") in em.export(result)


def test_a_state_that_is_off_the_grid_is_not_lost():
    mdp = em.from_rows(
        [("a", "go", "b", 1, 1), ("b", "go", "c", 1, 2), ("c", "go", "c", 1, 5)], discount=0, grid=[["a", "b"]]
    )
    assert "c      5" in em.export(em.solve(mdp))


def test_letters_that_are_not_directions_get_no_arrows():
    mdp = em.from_rows([("s", action, "s", 1, int(action == "S")) for action in "SHE"], discount=0, grid=[["s"]])
    assert repr(em.solve(mdp).policy).endswith("\nS")
