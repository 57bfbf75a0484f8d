"""A model's table, and saliq's rows against the best peers."""

import numpy as np

from benchmarks.comparison import chart
from benchmarks.comparison.peers import PEERS
from benchmarks.judge import ratio, with_error
from saliq.methods.table import METHODS

PEER_BUDGET = 2000
SMALLER = "key size", "deletion"
LARGER = "insertion", "into white", "mosaic", "trigger"


def publish(model, rows, cases, folder, plot):
    """Rows that have not been run are left out, and so is a case that one of the others lacks."""
    table, counts = [(row, {}) for row in rows], []
    for kind in dict.fromkeys(case.kind for case in cases):
        names = [case.name for case in cases if case.kind == kind]
        done = [
            {n: r for n in names if (r := row.on(model, kind, n).result(folder))} for row in rows
        ]
        common = [name for name in names if all(name in each for each in done if each)]
        if len(common) < 2 or not any(done):
            continue
        counts.append(f"{len(common)} {kind}s")
        for (row, columns), results in zip(table, done, strict=True):
            for figure in results[common[0]] if results else ():
                columns.setdefault(figure, np.array([results[name][figure] for name in common]))
            if kind == "photograph":
                columns |= _agreement(model, row, common, folder)
    table = [(row, columns) for row, columns in table if columns]
    print(f"**{', '.join([model, *counts])}**")
    _figures(table)
    _against_the_best(table)
    _against_autograd(table)
    if plot:
        chart.draw(table, SMALLER, LARGER, plot)


def _print(header, lines):
    print()
    for cells in [header, ["---"] * len(header), *lines]:
        print("|", " | ".join(cells), "|")


def _figures(table):
    shown = *SMALLER, *LARGER, "two seeds", "coverage"
    lines = [
        [row.title, f"{columns['calls'].mean():,.0f}"]
        + [with_error(columns[name]) if name in columns else "" for name in shown]
        for row, columns in table
    ]
    _print(["method", "calls", *shown], lines)


def _agreement(model, row, names, folder):
    """Two seeds' correlation, and the share of cells in which their error bars hold."""
    pairs = [[row.on(model, "photograph", name, seed) for seed in (0, 1)] for name in names]
    if not all(run.result(folder) for pair in pairs for run in pair):
        return {}

    def saved(suffix):
        return ([np.load(run.file(folder, suffix)) for run in pair] for pair in pairs)

    columns = {"two seeds": [np.corrcoef(a.ravel(), b.ravel())[0, 1] for a, b in saved(".npy")]}
    if pairs[0][0].file(folder, ".npz").exists():
        columns["coverage"] = [
            np.mean(np.abs(a["leg"] - b["leg"]) <= 1.96 * np.hypot(a["error"], b["error"]))
            for a, b in saved(".npz")
        ]
    return columns


def _against_the_best(table):
    """Case by case, where errors are far smaller: a ratio if less is better, else a difference."""
    peers = [(row, c) for row, c in table if row.method in PEERS and row.budget == PEER_BUDGET]
    best = {}
    for name in (*SMALLER, *LARGER):
        if entrants := [(row.title, columns[name]) for row, columns in peers if name in columns]:
            best[name] = (min if name in SMALLER else max)(entrants, key=lambda e: e[1].mean())

    def gap(name, ours):
        theirs = best[name][1]
        if name in SMALLER:
            return f"× {with_error(ratio(ours, theirs))}"
        return f"{'+' if np.mean(ours - theirs) >= 0 else ''}{with_error(ours - theirs)}"

    lines = [
        [f"{row.method} at {row.budget:,}"]
        + [gap(name, columns[name]) if name in columns else "" for name in best]
        for row, columns in table
        if row.method in METHODS
    ]
    if best:
        _print(["", *best], [["the best peer", *(title for title, _ in best.values())], *lines])


def _against_autograd(table):
    for theirs in (columns for row, columns in table if row.method == "autograd-mask"):
        for row, columns in table:
            if "objective" in columns and row.method in METHODS:
                share = ratio(columns["objective"], theirs["objective"])
                print(
                    f"{row.method} at {row.budget}: objective {with_error(share)} of autograd's; "
                    f"removes 90% on {np.sum(columns['left'] <= 0.1)} of {len(share)}"
                )
