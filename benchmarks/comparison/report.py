"""The tables and the plot, from the rows that are complete."""

from dataclasses import replace

import numpy as np

from benchmarks.comparison.peers import PEERS
from benchmarks.judge import ratio, standard_error, with_error

FIGURES = "key size", "deletion", "insertion"


def publish(rows, folder, plot):
    table = {}
    for row in rows:
        results = [run.result(folder) for run in row]
        if all(results):
            columns = {name: np.array([each[name] for each in results]) for name in results[0]}
            columns["held back"] = (columns["white"] + columns["blur"]) / 2
            table[row[0].method, row[0].budget] = columns | _agreement(row, folder)
    shown = *FIGURES, "held back", "two seeds"
    print("| method | budget | calls |", " | ".join(shown), "|")
    for (method, budget), columns in table.items():
        cells = (with_error(columns[name]) if name in columns else "" for name in shown)
        print(f"| {method} | {budget} | {columns['calls'].mean():.0f} |", " | ".join(cells), "|")
    _paired(table)
    for (method, budget), columns in table.items():
        if "objective" in columns and budget and ("autograd-mask", 0) in table:
            share = ratio(columns["objective"], table["autograd-mask", 0]["objective"])
            print(
                f"{method} at {budget}: objective {with_error(share)} of autograd's; "
                f"removes 90% on {np.sum(columns['left'] <= 0.1)} of {len(share)}"
            )
    if plot:
        _plot(table, plot)


def _agreement(row, folder):
    pairs = [[r.file(folder, ".npy") for r in (run, replace(run, seed=1))] for run in row]
    if not all(second.exists() for _, second in pairs):
        return {}
    return {"two seeds": [np.corrcoef([np.load(p).ravel() for p in pair])[0, 1] for pair in pairs]}


def _paired(table):
    """key-mask against each peer on the same photographs, where errors are far smaller."""
    for (method, budget), theirs in table.items():
        if method in PEERS and (ours := table.get(("key-mask", budget))):
            gaps = (f"{name} {with_error(ours[name] - theirs[name])}" for name in FIGURES[1:])
            share = with_error(ratio(ours["key size"], theirs["key size"]))
            print(f"key-mask against {method} at {budget}: key size × {share},", ", ".join(gaps))


def _plot(table, path):
    from matplotlib.figure import Figure

    figure = Figure((7.5, 4.2), layout="constrained")
    axes = figure.subplots()
    for method in dict.fromkeys(method for method, _ in table):
        points = [columns for (name, _), columns in table.items() if name == method]
        sizes = [columns["key size"] for columns in points]
        if method == "grad-cam":
            axes.axhline(sizes[0].mean(), color="grey", linestyle=":", label=method)
        elif len(points) > 1:
            calls = [columns["calls"].mean() for columns in points]
            style, errors = "o--" if method in PEERS else "s-", list(map(standard_error, sizes))
            axes.errorbar(
                calls, np.mean(sizes, axis=1), errors, fmt=style, label=method, elinewidth=0.5
            )
    budgets = sorted({budget for _, budget in table if budget})
    axes.set(xscale="log", ylim=0, xlabel="model calls", ylabel="key size (smaller is better)")
    axes.set_xticks(budgets, [f"{budget:,}" for budget in budgets])
    axes.minorticks_off()
    figure.legend(loc="outside right upper", frameon=False)
    figure.savefig(path, dpi=110)
