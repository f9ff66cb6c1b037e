"""Compare many random models with brute force. Half of them take the paths of large models.

python -m tests.benchmarks.agreement KIND [COUNT] [FIRST_SEED]

KIND is numbers, line, polynomial, space, totals, ratio, durations, rates, blackwell, constraints,
constraints_in_symbols, frontier, intervals or in_symbols.
"""

import collections
import sys
import traceback

import pytest

from tests import random_extensions
from tests.random_models import as_if_large, check_seed
from tests.random_regions import check_line, check_space

CHECKS = {
    "numbers": (
        lambda seed: check_seed(seed, as_if_large(seed) if seed // 7 % 2 else None),
        "(criterion, has a value)",
    ),
    "line": (check_line, "regions (None: refused, as some range has no value)"),
    "polynomial": (lambda seed: check_line(seed, polynomial=True), "regions (None: refused)"),
    "space": (check_space, "regions (None: refused, as some range has no value)"),
} | {name: (check, "outcome") for name, check in random_extensions.CHECKS.items()}


def main(kind, count=20_000, first=0):
    (check, meaning), tally, failed = CHECKS[kind], collections.Counter(), []
    for seed in range(first, first + count):
        try:
            tally[check(seed)] += 1
        except Exception, pytest.fail.Exception:
            failed.append(seed)
            if len(failed) <= 4:
                print(f"seed {seed}: {traceback.format_exc(-3)}")
    print(f"models by {meaning}:", dict(sorted(tally.items(), key=str)))
    print(f"{len(failed)} disagreements in {count} models", *failed[:30])
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], *map(int, sys.argv[2:])))
