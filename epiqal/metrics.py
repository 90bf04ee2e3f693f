"""Set F1 and exact match of one answer. No answer, which is not the same as an empty one, scores 0."""

from collections.abc import Collection
from fractions import Fraction


def set_f1(gold: Collection[int], chosen: Collection[int] | None, empty_f1: int = 1) -> Fraction:
    """2|G ∩ C| / (|G| + |C|), and `empty_f1` for two empty sets."""
    if chosen is None:
        return Fraction(0)
    size = len(set(gold)) + len(set(chosen))
    return Fraction(2 * len(set(gold) & set(chosen)), size) if size else Fraction(empty_f1)


def exact_match(gold: Collection[int], chosen: Collection[int] | None) -> bool:
    return chosen is not None and set(gold) == set(chosen)
