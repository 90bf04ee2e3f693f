"""A share and its uncertainty."""

from statistics import NormalDist

_Z = NormalDist().inv_cdf(0.975)


def wilson_interval(successes: float, trials: int) -> tuple[float, float]:
    """95%. Written out because `successes` may be an expectation, which scipy's exact test does not take."""
    centre = (successes + _Z**2 / 2) / (trials + _Z**2)
    reach = _Z * (successes * (trials - successes) / trials + _Z**2 / 4) ** 0.5 / (trials + _Z**2)
    return max(centre - reach, 0), min(centre + reach, 1)
