"""What saliq adds to bare inference. Run `python -m benchmarks.speed` on an idle machine."""

import argparse

from benchmarks.speed import targets
from benchmarks.speed.inputs import INPUTS
from benchmarks.speed.table import INTERFACES, table

PARTS = {
    "methods": targets.methods,
    "small": targets.small,
    "lp": targets.linear_program,
    "budgets": targets.budgets,
    "ceiling": targets.ceiling,
    "start-up": targets.start_up,
    "table": lambda: table(asked.inputs, asked.interfaces, asked.features),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--inputs", nargs="+", choices=INPUTS, default=INPUTS)
    parser.add_argument("--interfaces", nargs="+", choices=INTERFACES, default=INTERFACES)
    parser.add_argument("--features", nargs="+")
    asked = parser.parse_args()
    for part in asked.only:
        PARTS[part]()
