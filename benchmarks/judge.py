"""The photographs, and the figures of saliq's own evaluation in as few model calls as will do."""

import numpy as np

from saliq import imaging
from saliq.checks import faithfulness
from saliq.imaging import framing


def photographs(folder, half):
    """Files named CLASS_name.jpg. Classes 5, 25, 45, … are the tuning half."""
    paths = sorted(folder.glob("*.jpg"))
    return [path for path in paths if (int(path.name[:3]) % 20 == 5) == (half == "tuning")]


def load(box, path):
    """The model's view of a photograph, and its top class."""
    pixels, _ = framing.fit(imaging.decode(path.read_bytes()), box.spec)
    return pixels, int(box(box.space.place(pixels[None])).argmax())


def scores(box, trial):
    for share in trial.z:
        yield box(trial.compose(share[None], box.space))[0]


def judge(box, pixels, top, saliency):
    rank, figures = faithfulness.ranks(np.asarray(saliency, float)), {}
    for name, make in faithfulness.MASKINGS.items():
        leads = []
        for row in scores(
            box, faithfulness.sweep(rank, faithfulness.KEY_SHARES, make(pixels), pixels)
        ):
            leads.append(row[top] - row.max())
            if leads[-1] < 0:
                break
        figures[name] = faithfulness.key_size(np.array(leads))
    deletion, insertion = (
        faithfulness.area(np.array([row[top] for row in scores(box, trial)]))
        for trial in faithfulness.area_sweeps(rank, pixels)
    )
    key_size = float(np.mean(list(figures.values())))
    return figures | {"key size": key_size, "deletion": deletion, "insertion": insertion}


def standard_error(values):
    return np.std(values, ddof=1) / np.sqrt(len(values))


def with_error(values):
    return f"{np.mean(values):.3f} ± {standard_error(values):.3f}"


def ratio(values, baseline):
    """Numbers whose mean is the ratio of the two means, and whose spread is its error."""
    values, baseline = np.asarray(values), np.asarray(baseline)
    share = values.mean() / baseline.mean()
    return share + (values - share * baseline) / baseline.mean()  # The delta method.
