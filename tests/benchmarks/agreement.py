"""Compare many random models with brute force:  python -m tests.benchmarks.agreement [COUNT] [FIRST_SEED]"""

import collections
import sys
import traceback

from tests.random_models import check_seed


def main(count=20_000, first=0):
    tally, failed = collections.Counter(), []
    for seed in range(first, first + count):
        try:
            tally[check_seed(seed)] += 1
        except BaseException as error:  # pytest's own failures are not Exceptions
            if isinstance(error, KeyboardInterrupt):
                raise
            failed.append(seed)
            if len(failed) <= 5:
                print(f"seed {seed}: {traceback.format_exc(-3)}")
    for (setting, valued), number in sorted(tally.items()):
        print(f"{setting}, {'with a value' if valued else 'refused by both'}: {number}")
    print(f"{len(failed)} disagreements in {count} models", *failed[:30])
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
