"""The confidence interval for a share, such as an accuracy."""

from statistics import NormalDist


def wilson_interval(count: int, total: int) -> tuple[float, float]:
    """Return the 95% interval for a share. SciPy's would add a second to the API's start."""
    z = NormalDist().inv_cdf(0.975)
    middle = (count + z**2 / 2) / (total + z**2)
    half = z * (count * (total - count) / total + z**2 / 4) ** 0.5 / (total + z**2)
    return max(0.0, middle - half), min(1.0, middle + half)
