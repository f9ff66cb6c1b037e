"""What needs no browser: the file, the command and the refusals."""

import re
import subprocess
import sys

import pytest
from click.testing import CliRunner

import exactmdp as em
from exactmdp import examples
from exactmdp.cli.main import main

WORLD = examples.world_4x3(step_reward="r")


def test_the_world_is_one_small_file(tmp_path):
    em.page(WORLD).save(tmp_path / "world.html")
    text = (tmp_path / "world.html").read_text(encoding="utf-8")
    assert len(text.encode()) < 300_000
    assert not re.search(r"""(src|href)=["']?(https?:)?//|@import|url\(|^import """, text, re.MULTILINE)


def test_the_command_writes_the_same_page(tmp_path):
    arguments = "page world_4x3 --set step_reward=r --range r=-2:0 --at r=-1/25 --title World -o".split()  # noqa: SIM905
    made = em.page(WORLD, ranges={"r": (-2, 0)}, at={"r": -0.04}, title="World")
    assert CliRunner().invoke(main, [*arguments, str(tmp_path / "w.html")]).exit_code == 0
    assert (tmp_path / "w.html").read_text(encoding="utf-8") == made.html()
    assert CliRunner().invoke(main, [*arguments, "-", "--fragment", "world"]).output == made.fragment("world")


def test_no_extra_is_needed():
    hidden = "import sys; sys.modules.update(matplotlib=None, pygraphviz=None); import exactmdp as em; "
    pages = "em.page(em.examples.recycling_robot()); em.page(em.examples.world_4x3())"
    subprocess.run([sys.executable, "-c", hidden + pages], check=True)


def many_regions():
    return em.MDP({0: {k: [(1, 0, f"{2 * k}*x - {k * k}")] for k in range(202)}}, discount=0.5)


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (lambda: "world", {}, "not a model"),
        (lambda: WORLD, {"ranges": {"s": (0, 1)}}, "ranges: unknown parameter 's'"),
        (lambda: WORLD, {"ranges": {"r": (1, 0)}}, "ranges, r: .*two rising numbers"),
        (lambda: WORLD, {"ranges": (0, 1)}, "ranges: .*give {name"),
        (lambda: WORLD, {"at": {"r": "sqrt(2)"}}, "at, r: .*a decimal or a fraction"),
        (examples.recycling_robot, {"at": {"gamma": 2}}, "no point to start from"),
        (examples.recycling_robot, {"ranges": {"gamma": (2, 3)}}, "no point to start from"),
        (lambda: em.chain({0: {0: "0.4..0.6", 1: "0.4..0.6"}, 1: {0: 1}}), {}, "intervals"),
        (lambda: examples.racing_car().replace(discount=1, criterion="blackwell"), {}, "Blackwell"),
        (lambda: WORLD.replace(horizon="n"), {}, "number of steps"),
        (lambda: em.chain({0: {0: 1}}, rewards={0: "sqrt(p)"}, discount=0.5), {}, r"cannot follow sqrt\(p\)"),
        (lambda: examples.gambler(goal=500), {}, "501 states.*smaller model"),
        (examples.cliff_walking, {"sweeps": 1000}, "too large.*fewer with sweeps="),
        (many_regions, {}, "more than 200 regions; fix some parameters"),
    ],
)
def test_refusals(model, options, message):
    with pytest.raises(em.ExactMDPError, match=message):
        em.page(model(), **options)


def test_a_fragment_has_a_plain_name():
    with pytest.raises(em.ExactMDPError, match="letters, digits"):
        em.page(examples.racing_car()).fragment('"><b>')
