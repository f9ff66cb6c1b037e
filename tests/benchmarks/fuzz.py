"""Feed random formulas and damaged files to the readers, and report whatever is not an ExactMDPError, or is slow.

python -m tests.benchmarks.fuzz [SECONDS] [SEED]
"""

import collections
import random
import re
import signal
import sys
import tempfile
import time
import traceback
from pathlib import Path

import exactmdp as em

SAMPLES = sorted((Path(__file__).parents[1] / "io" / "samples").iterdir())
ATOMS = ["0", "1", "2", "9", "-1", "0.5", "1/3", "9999", "1e300", "1e-300", "25%", "p", "q", "γ", "E", "lambda", "p²"]
PIECES = [
    *ATOMS,
    *"[]{}(),:;\"'#&*!|>-?^=\t\n\r\0\\ \xa0\u2028é",
    *["null", "true", "~", "[]", "{}", "[[]]", "{a: b}", '{"a": 1}', "&a ", "*a", "<<: ", "---", "!!str ", "\\ud800"],
    *["terminal", "initial", "grid", "states", "symbols", "inexact: true\n", "horizon", "assume", "9" * 5000],
]
SLOW_SECONDS = 3


class TooSlowError(BaseException):
    """Not an Exception, so that nothing under test catches it."""


def formula(generator, depth):
    if depth == 0 or generator.random() < 0.15:
        return generator.choice(ATOMS)
    left, right = formula(generator, depth - 1), formula(generator, depth - 1)
    if generator.random() < 0.25:
        return f"{generator.choice(['sqrt', 'exp', 'log', '-'])}({left})"
    return f"({left}){generator.choice('+-*/^')}({right})"


def damaged(generator, text):
    tokens = re.findall(r'"[^"\n]*"|\[[^][\n]*\]|\w+|.', text, re.DOTALL)
    for _ in range(generator.choice([1, 1, 2, 4])):
        at = generator.randrange(len(tokens))
        piece = generator.choice([generator.choice(PIECES), generator.choice(tokens), "", f'"{formula(generator, 1)}"'])
        tokens[at : at + generator.choice([0, 1, 1, 1, 5])] = [piece]
    return "".join(tokens)


def trial(generator, folder):
    """A kind of input, one such input, and the call that reads it."""
    if generator.random() < 0.4:
        text = formula(generator, generator.randint(1, 5))
        text = damaged(generator, text) if generator.random() < 0.3 else text
        return "formula", text, lambda: em.MDP({0: {0: [(1, 0, text)]}}, discount=0)
    sample = generator.choice(SAMPLES)
    data = damaged(generator, sample.read_text(encoding="utf-8")).encode(generator.choice(["utf-8"] * 9 + ["utf-16"]))
    if generator.random() < 0.05:
        at = generator.randrange(len(data))
        data = data[:at] + generator.randbytes(2) + data[at + generator.choice([1, len(data)]) :]
    (folder / sample.name).write_bytes(data)
    return sample.suffix, data, lambda: em.load(folder / sample.name)


def stop(*_):
    raise TooSlowError


def main(seconds=180, seed=0):
    generator, counts, faults = random.Random(seed), collections.Counter(), set()
    signal.signal(signal.SIGVTALRM, stop)
    deadline = time.monotonic() + seconds
    with tempfile.TemporaryDirectory() as folder:
        while time.monotonic() < deadline:
            kind, given, read = trial(generator, Path(folder))
            signal.setitimer(signal.ITIMER_VIRTUAL, SLOW_SECONDS)
            try:
                read()
                counts[kind, "read"] += 1
            except em.ExactMDPError:
                counts[kind, "refused"] += 1
            except (Exception, TooSlowError) as error:
                counts[kind, "FAULT"] += 1
                frame = [f for f in traceback.extract_tb(error.__traceback__) if "exactmdp" in f.filename][-1]
                if (fault := (type(error).__name__, Path(frame.filename).name, frame.lineno)) not in faults:
                    faults.add(fault)
                    print(*fault, str(error)[:100], repr(given)[:2000], flush=True)
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    print(dict(sorted(counts.items())))
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
