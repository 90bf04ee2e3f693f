"""The paired test, its correction for many tests, and the groups that follow from it."""

import string
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.stats import binom

from epiqal.statistics.intervals import Values, article_totals

SIGNIFICANCE = 0.05


def sign_flip_p(differences: Values, articles: Sequence[str]) -> float:
    """The exact two-sided p of whole-number differences, if each article's total were as likely to have either sign.

    With one item per article this is McNemar's exact test.
    """
    totals = [round(total) for total in article_totals(differences, articles)]
    distribution: NDArray[np.floating] = np.ones(1)  # of the sum of the totals that come out positive
    for size, count in Counter(abs(total) for total in totals if total).items():
        spaced = np.zeros(size * count + 1)
        spaced[::size] = binom.pmf(range(count + 1), count, 0.5)
        distribution = np.convolve(distribution, spaced)
    smaller_side = min(sum(total for total in totals if total > 0), -sum(total for total in totals if total < 0))
    return min(2 * float(distribution[: smaller_side + 1].sum()), 1)


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's step-down correction, which holds however the tests depend on one another."""
    corrected, floor = [1.0] * len(p_values), 0.0
    for step, place in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        corrected[place] = floor = max(floor, min((len(p_values) - step) * p_values[place], 1))
    return corrected


def letter_groups(count: int, different: Iterable[tuple[int, int]]) -> list[list[str]]:
    """Letters for `count` models, best first, such that two share one unless they are `different`."""
    groups = {frozenset(range(count))}
    for pair in different:
        holding_both = {group for group in groups if group.issuperset(pair)}
        groups = groups - holding_both | {group - {model} for group in holding_both for model in pair}
        groups = {group for group in groups if not any(group < other for other in groups)}
    ordered = sorted(groups, key=sorted)
    names = [string.ascii_lowercase[place % 26] + str(place // 26 or "") for place in range(len(ordered))]
    return [[name for name, group in zip(names, ordered, strict=True) if model in group] for model in range(count)]
