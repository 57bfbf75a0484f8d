"""saliq's methods and their peers, on the same models and cases.

It tunes the peers, runs whatever the results folder still lacks, and prints a model's table.
"""

import argparse
import os
from itertools import zip_longest
from pathlib import Path

from benchmarks.comparison import check, report, tuning
from benchmarks.comparison.cases import KINDS, cases
from benchmarks.comparison.models import TIMM
from benchmarks.comparison.peers import PEERS
from benchmarks.comparison.runs import WHITE_BOXES, Row, carry_out
from benchmarks.judge import photographs
from saliq.methods.table import METHODS

BUDGETS = {"leg-tv": [250, 1000]}
"""Every other explainer gets the budget at which the best peer is chosen."""
WITH_GOALS = [f"{peer}:{goal}" for peer in PEERS for goal in tuning.GOALS]
USUAL = [*(peer for peer in PEERS if not peer.startswith("xplique")), "leg-tv", "key-mask"]
ONE_THREAD = "OMP", "OPENBLAS", "MKL", "NUMBA", "TF_NUM_INTRAOP", "TF_NUM_INTEROP"


def arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    option = parser.add_argument
    option("action", nargs="?", choices=["run", "tune", "report", "check"], default="run")
    option("--images", type=Path, required=True, help="Files named CLASS_name.jpg.")
    option("--results", type=Path, default=Path("build/comparison"))
    option("--model", choices=TIMM, default="mobilenet-v3-small")
    option("--half", choices=["tuning", "held-out"], default="held-out")
    option("--cases", type=int, nargs=3, default=[30, 10, 10], metavar=tuple(KINDS))
    option("--budgets", type=int, nargs="+")
    option(
        "--only", nargs="+", choices=[*METHODS, *PEERS, *WITH_GOALS, *WHITE_BOXES], default=USUAL
    )
    option("--seeds", type=int, choices=[1, 2], default=1, help="Seeds for each photograph.")
    option("--plot", type=Path, help="Draw the table as a chart in this file.")
    return parser.parse_args()


def rows_of(choice, a):
    method, _, goal = choice.partition(":")
    if method in WHITE_BOXES:
        return [Row(method, 0)]
    budgets = a.budgets or BUDGETS.get(method, [report.PEER_BUDGET])
    if method not in PEERS:
        return [Row(method, budget) for budget in budgets]
    if a.action == "run":
        tuning.tune(method, a.images, a.results)
    chosen = tuning.chosen(method, a.images, a.results, [goal] if goal else tuning.GOALS)
    return [Row(method, budget, settings) for settings in chosen for budget in budgets]


def main():
    a = arguments()
    os.environ.update({f"{n}{'' if 'TF' in n else '_NUM'}_THREADS": "1" for n in ONE_THREAD})
    if a.action == "check":
        check.xplique(photographs(a.images, "held-out")[0])
        return
    if a.action == "tune":
        for peer in filter(PEERS.get, a.only):
            tuning.tune(peer, a.images, a.results)
            tuning.show(peer, a.images, a.results)
        return
    rows = [row for choice in a.only for row in rows_of(choice, a)]
    by_kind = [cases(k, a.model, a.images, a.half, n) for k, n in zip(KINDS, a.cases, strict=True)]
    # The kinds take turns, and all rows do one case before the next, so a part is of use.
    in_turn = [case for group in zip_longest(*by_kind) for case in group if case]
    if a.action == "run":
        runs = [
            row.on(a.model, case.kind, case.name, seed)
            for case in in_turn
            for row in rows
            if case.kind != "trigger" or row.method not in WHITE_BOXES  # They see no backdoor.
            for seed in range(a.seeds if case.kind == "photograph" else 1)
        ]
        carry_out(runs, a.images, a.results)
    report.publish(a.model, rows, in_turn, a.results, a.plot)


if __name__ == "__main__":
    main()
