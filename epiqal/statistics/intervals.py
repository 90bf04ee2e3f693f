"""95% intervals for a mean, clustered by article."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from epiqal.statistics.results import Interval

_TAIL = 0.025
Values = Sequence[float] | NDArray[np.float64]


def article_totals(values: Values, articles: Sequence[str]) -> NDArray[np.float64]:
    places: dict[str, int] = {}
    numbered = [places.setdefault(article, len(places)) for article in articles]
    return np.bincount(numbered, weights=values).astype(np.float64)


def share_interval(values: Values, articles: Sequence[str]) -> Interval | None:
    """For values from 0 to 1: Wilson's interval at the sample size that the clustering leaves, with Student's t."""
    if (count := len(set(articles))) < 2:
        return None
    mean, variance = _mean_and_variance(values, articles)
    if variance < 1e-18:
        return _without_spread(mean, count, lowest=0)
    size, t = mean * (1 - mean) / variance, float(stdtrit(count - 1, 1 - _TAIL))
    centre = (size * mean + t**2 / 2) / (size + t**2)
    reach = t * (size * mean * (1 - mean) + t**2 / 4) ** 0.5 / (size + t**2)
    return max(centre - reach, 0), min(centre + reach, 1)


def difference_interval(values: Values, articles: Sequence[str]) -> Interval | None:
    """For paired differences, which run from -1 to 1."""
    if (count := len(set(articles))) < 2:
        return None
    mean, variance = _mean_and_variance(values, articles)
    if variance < 1e-18:
        return _without_spread(mean, count, lowest=-1)
    reach = float(stdtrit(count - 1, 1 - _TAIL)) * variance**0.5
    return max(mean - reach, -1), min(mean + reach, 1)


def _mean_and_variance(values: Values, articles: Sequence[str]) -> tuple[float, float]:
    """The mean's cluster-robust variance, but never less than that of independent items: few articles can be lucky."""
    array = np.asarray(values, dtype=np.float64)
    residuals = array - array.mean()
    totals = article_totals(residuals, articles)
    clustered = len(totals) / (len(totals) - 1) * (totals**2).sum() / len(array) ** 2
    return float(array.mean()), float(max(clustered, array.var(ddof=1) / len(array)))


def _without_spread(mean: float, articles: int, lowest: float) -> Interval:
    """Identical values prove no certainty: this share of articles could differ and yet all be missed."""
    unseen = 1 - _TAIL ** (1 / articles)
    return mean - unseen * (mean - lowest), mean + unseen * (1 - mean)
