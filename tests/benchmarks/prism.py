"""Time exactmdp beside Storm on PRISM models, both already built.

    python -m tests.benchmarks.prism FOLDER

FOLDER holds brp.prism, crowds.prism and the other models named below, from the Quantitative Verification
Benchmark Set (Hartmanns, Klauck, Parker, Quatmann and Ruijters; qcomp.org). The two answers must be equal.
"""

import statistics
import sys
from pathlib import Path

import stormpy

import exactmdp as em
from tests.benchmarks.race import clock

QUERIES = [
    ("brp.prism", "N=64,MAX=5", "P=? [ F s=5 ]"),
    ("crowds.prism", "TotalRuns=5,CrowdSize=10", "P=? [ F observe0>1 ]"),
    ("nand.prism", "N=20,K=1", "P=? [ F s=4 & z/N<0.1 ]"),
    ("haddad-monmege.pm", "N=100,p=0.7", 'P=? [ F "Target" ]'),
    ("consensus.2.prism", "K=16", 'R{"steps"}max=? [ F "finished" ]'),
    ("consensus.4.prism", "K=2", 'Pmax=? [ F "finished"&!"agree" ]'),
    ("csma.3-2.prism", "", 'Pmax=? [ !"collision_max_backoff" U "all_delivered" ]'),
    ("csma.3-2.prism", "", 'R{"time"}max=? [ F "all_delivered" ]'),
    ("wlan.2.prism", "COL=0", 'R{"time"}min=? [ F s1=12 & s2=12 ]'),
    ("zeroconf.prism", "N=1000,K=2,reset=false", "Pmax=? [ F (l=4 & ip=1) ]"),
    ("firewire.false.prism", "delay=3,deadline=200", 'R{"time"}max=? [ F "done" ]'),
]


def speedup(path, constants, query):
    program = stormpy.parse_prism_program(str(path))
    program = stormpy.instantiate_constants(program, constants)[0] if constants else program
    [question] = stormpy.parse_properties(query, program)
    theirs = stormpy.build_model[stormpy.Rational](program, [question])
    storm, expected = clock(lambda: stormpy.model_checking(theirs, question).get_value(theirs.initial_states[0]))
    mdp = em.from_prism(path, query, constants=dict(pair.split("=") for pair in constants.split(",") if pair))
    ours, found = clock(lambda: em.solve(mdp, method="exact").initial_value)
    assert str(found) == str(expected), f"{path.name}: {found} is not {expected}"
    print(f"{path.name} {query}: {len(mdp.states):,} states; Storm {storm:.3g} s, exactmdp {ours:.3g} s", flush=True)
    return storm / ours


if __name__ == "__main__":
    em.solve(em.examples.world_4x3())
    ratios = [speedup(Path(sys.argv[1], name), *rest) for name, *rest in QUERIES]
    print(f"mean {statistics.geometric_mean(ratios):.3g}x, worst {min(ratios):.3g}x")
