"""The table as a chart, with a panel for each measure and a bar for each explainer."""

from saliq.methods.table import METHODS

OURS, THEIRS = "#c2410c", "#a8b1bd"
NAMES = {
    "leg-tv": "saliq's default",
    "key-mask": "saliq's key-mask",
    "greedy": "greedy search",
    "shap-bpt": "ShapBPT",
    "shap-partition": "shap Partition",
    "shap-kernel": "shap Kernel",
    "lime-package": "lime",
    "aise": "AISE",
}


def draw(table, smaller, larger, path):
    """A peer that entered with two settings gets the better of them in each panel."""
    from matplotlib.figure import Figure

    entries = {}
    for row, columns in sorted(table, key=lambda each: each[0].method not in METHODS):
        entries.setdefault((row.method, row.budget), []).append(columns)
    labels = [f"{NAMES.get(name, name)}, {budget:,} calls" for name, budget in entries]
    colours = [OURS if name in METHODS else THEIRS for name, _ in entries]
    figure = Figure((10, 1 + 0.56 * len(entries)), layout="constrained")
    panels = figure.subplots(2, 3, sharey=True).ravel()
    for axes, measure in zip(panels, (*smaller, *larger), strict=True):
        best, direction = (min, "less") if measure in smaller else (max, "more")
        means = [
            best((c[measure].mean() for c in settings if measure in c), default=float("nan"))
            for settings in entries.values()
        ]
        digits = "%.2f" if measure in larger else "%.3f"
        axes.bar_label(axes.barh(labels, means, color=colours), fmt=digits, padding=3)
        axes.set_title(f"{measure} ({direction} is better)", loc="left", fontsize=11)
        axes.set_xticks([])
        axes.margins(x=0.2)
        axes.tick_params(left=False)
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    panels[0].invert_yaxis()
    figure.savefig(path, dpi=100)
