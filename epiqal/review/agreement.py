"""Krippendorff's alpha."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import permutations


def ordinal_alpha(units: Iterable[Sequence[int]]) -> float | None:
    """1 - observed / expected disagreement, where each unit lists its raters' values.

    None when it is undefined: no unit has two raters, or every value is the same.
    """
    paired = [unit for unit in units if len(unit) > 1]
    totals = Counter(value for unit in paired for value in unit)

    def distance(one: int, other: int) -> float:
        between = sum(count for value, count in totals.items() if min(one, other) <= value <= max(one, other))
        return (between - (totals[one] + totals[other]) / 2) ** 2

    if len(totals) < 2:
        return None
    observed = sum(distance(*pair) / (len(unit) - 1) for unit in paired for pair in permutations(unit, 2))
    expected = sum(totals[one] * totals[other] * distance(one, other) for one, other in permutations(totals, 2))
    return 1 - observed * (totals.total() - 1) / expected
