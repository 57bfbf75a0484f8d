"""saliq's methods and their peers, on the same models, photographs and budgets.

It tunes the peers, runs whatever the results folder still lacks, and prints the tables.
"""

import argparse
import os
from pathlib import Path

import numpy as np

from benchmarks.comparison import check, peers, report
from benchmarks.comparison.models import TIMM
from benchmarks.comparison.runs import WHITE_BOXES, Run, carry_out
from benchmarks.judge import photographs
from saliq.methods.table import METHODS

MOBILENET = "mobilenet-v3-small"
BUDGETS = 250, 500, 1000, 2000, 6000
EXPLAINERS = [*METHODS, *peers.PEERS, *WHITE_BOXES]
ONE_THREAD = "OMP", "OPENBLAS", "MKL", "NUMBA", "TF_NUM_INTRAOP", "TF_NUM_INTEROP"


def best_settings(peer, images, folder):
    """By the geometric mean of key size, at 1,000 calls, on a third of the tuning half."""
    names = [path.name for path in photographs(images, "tuning")[::3]]
    tried = [
        [Run(MOBILENET, peer, 1000, name, s) for name in names] for s in peers.CANDIDATES[peer]
    ]
    carry_out([run for runs in tried for run in runs], images, folder)
    sizes = [
        np.exp(np.mean([np.log(r.result(folder)["key size"]) for r in runs])) for runs in tried
    ]
    for settings, size in zip(peers.CANDIDATES[peer], sizes, strict=True):
        print(
            f"{peer} {settings}: {size:.4f}{' (chosen)' if size == min(sizes) else ''}", flush=True
        )
    return peers.CANDIDATES[peer][np.argmin(sizes)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", nargs="?", choices=["run", "report", "check"], default="run")
    parser.add_argument("--images", type=Path, required=True, help="Files named CLASS_name.jpg.")
    parser.add_argument("--results", type=Path, default=Path("build/comparison"))
    parser.add_argument("--model", choices=TIMM, default=MOBILENET)
    parser.add_argument("--every", type=int, default=1, help="Take every nth photograph.")
    parser.add_argument("--budgets", type=int, nargs="+", default=BUDGETS)
    parser.add_argument("--only", nargs="+", choices=EXPLAINERS, default=EXPLAINERS)
    parser.add_argument("--seeds", type=int, choices=[1, 2], default=1)
    parser.add_argument("--plot", type=Path, help="Draw key size against calls.")
    a = parser.parse_args()
    os.environ.update({f"{n}{'' if 'TF' in n else '_NUM'}_THREADS": "1" for n in ONE_THREAD})
    paths = photographs(a.images, "held-out")[:: a.every]
    if a.action == "check":
        check.xplique(paths[0])
        return
    tuned = {
        peer: best_settings(peer, a.images, a.results) for peer in a.only if peer in peers.PEERS
    }
    rows = [
        [Run(a.model, method, budget, path.name, tuned.get(method, {}), seed) for path in paths]
        for method in a.only
        for budget in ([0] if method in WHITE_BOXES else a.budgets)
        for seed in range(a.seeds)
    ]
    if a.action == "run":
        carry_out([run for row in rows for run in row], a.images, a.results)
    report.publish([row for row in rows if row[0].seed == 0], a.results, a.plot)


if __name__ == "__main__":
    main()
