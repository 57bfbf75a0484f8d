"""How well a gate's callers can work out MobileNet's top probability, on a folder's photographs.

Run `python -m benchmarks.privacy FOLDER`. Any further flags go to `saliq gate`.
"""

import argparse
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy import stats
from scipy.special import expit

from saliq import imaging
from saliq.imaging import framing
from tests.service.gate import recoveries
from tests.support import toys
from tests.support.local import built_in
from tests.support.processes import gate

MOBILENET = "mobilenet-v3-small"


def clues_for(caller, odds):
    """The null vector is told the 15 likeliest rivals, which a caller would have to search for."""
    return {
        "ratio": recoveries.by_ratio(caller),
        "null vector": recoveries.by_null_vector(caller, np.argsort(-odds)[1:16].tolist()),
        "residual variance": recoveries.by_variance(caller),
        "sum along a path": recoveries.by_path(caller, len(odds)),
        "sum of Shapley values": recoveries.by_shapley_sum(caller),
        "top classes of blurred copies": recoveries.by_top_classes(caller),
    }


def errors(clues, truth, judged):
    """The judged photographs' errors in p, by a line that is fitted to the others' log-odds."""
    x, y = clues[~judged], truth[~judged]
    slope = stats.theilslopes(y, x).slope if np.ptp(x) else 0
    guesses = np.median(y - slope * x) + slope * clues[judged]
    return np.abs(expit(guesses) - expit(truth[judged]))


def report(rows, truth, judged):
    """The p-value is a one-sided signed-rank test's, that a recovery is closer than the guess."""
    guess = errors(np.zeros(len(truth)), truth, judged)
    print("| recovery | mean error in p | p-value | rank correlation, on all |\n|---|---|---|---|")
    print(f"| a guess from the top class alone | {guess.mean():.3f} | | |")
    for name in rows[0]:
        clues = np.array([row[name] for row in rows], float)
        error = errors(clues, truth, judged)
        print(
            f"| {name} | {error.mean():.3f} "
            f"| {stats.wilcoxon(error, guess, alternative='less').pvalue:.2g} "
            f"| {stats.spearmanr(clues, truth).statistic:.2f} |"
        )


def evenly(count, among):
    return np.linspace(0, among - 1, count).astype(int)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="Its JPEG files are taken evenly, by name.")
    parser.add_argument("--judged", type=int, default=20, help="Photographs whose p is sought.")
    parser.add_argument("--known", type=int, default=30, help="Others, whose p the caller is told.")
    arguments, flags = parser.parse_known_args()
    paths, count = sorted(arguments.folder.glob("*.jpg")), arguments.judged + arguments.known
    if len(paths) < count:
        parser.error(f"The folder has {len(paths)} .jpg files, and {count} are needed.")
    box, rows, truth = built_in(MOBILENET), [], []
    flags = "--model", MOBILENET, "--quota", 10**6, *flags
    with TemporaryDirectory() as state, gate(state, *flags) as client:
        for index in evenly(count, len(paths)):
            image = imaging.decode(paths[index].read_bytes())
            odds = toys.on_pixels(box, framing.fit(image, box.spec)[0][None])[0]
            rows.append(clues_for(recoveries.Caller(client, image), odds))
            truth.append(odds.max())
            print(paths[index].name, *np.round([truth[-1], *rows[-1].values()], 3), file=sys.stderr)
    report(rows, np.array(truth), np.isin(range(count), evenly(arguments.judged, count)))


if __name__ == "__main__":
    main()
