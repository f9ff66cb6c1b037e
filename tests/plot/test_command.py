from xml.etree import ElementTree

import matplotlib
import pytest
from click.testing import CliRunner

from exactmdp.cli.drawing import plot


def run(line):
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        return CliRunner().invoke(plot, line)


@pytest.mark.parametrize(
    ("line", "present", "absent"),
    [
        ("world_4x3 --show q", {"−0.74"}, set()),
        ("gridworld_4x4 --sweeps 3 --policy uniform --step 2,3", {"sweep 2", "−1.75"}, {"sweep 1"}),
        ("world_4x3 --rounds --step 1 --show policy", {"round 1"}, {"round 2"}),
        ("car_rental --set capacity=3 --show policy --label 'lot A' --label 'lot B'", {"lot A", "lot B"}, set()),
        ("gambler --set goal=8 --sweeps 2", {"state", "sweep 2"}, set()),
        ("gambler --set goal=8 --show policy", {"one of several"}, set()),
        ("gambler --set goal=8 --show policy --range state=1:2", {"action"}, {"one of several"}),
        ("racing_car --position cool=0:0,warm=1:0,overheated=1:-1", {"overheated"}, set()),
    ],
)
def test_pictures(line, present, absent):
    written = {text.text for text in ElementTree.fromstring(run(line).stdout_bytes).iterfind(".//{*}text")}
    assert present <= written
    assert not absent & written


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("world_4x3 --step 1", "add --sweeps"),
        ("world_4x3 --sweeps 2 --step 3", "0<=x<=2"),
        ("world_4x3 --rounds --step 0", "1<=x"),
        ("racing_car --kind graph --sweeps 0", "no meaning"),
        ("racing_car --position cool=0", "cool=X:Y"),
    ],
)
def test_mistakes_are_named(line, words):
    done = run(line)
    assert words in done.output + str(done.exception)
