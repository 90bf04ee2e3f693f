"""Rules that answer an item without reading its article."""

import math
from collections.abc import Callable, Sequence
from fractions import Fraction

from epiqal.words import terms, words

_ABSOLUTES = frozenset(
    {"all", "always", "completely", "entirely", "every", "exclusively", "never", "no", "none", "only", "solely"}
)

# From a question and its options to the answers that the rule gives, each as likely as the others.
Rule = Callable[[str, Sequence[str]], list[set[int]]]


def _best(merit: Callable[[str, str], int]) -> Rule:
    """The first option, on ties."""
    return lambda question, options: [{max(range(len(options)), key=lambda place: merit(question, options[place]))}]


RULES: dict[str, Rule] = {
    "random_one": lambda question, options: [{place} for place in range(len(options))],
    "first": lambda question, options: [{0}],
    "longest": _best(lambda question, option: len(option)),
    "shortest": _best(lambda question, option: -len(option)),
    "most_overlap": _best(lambda question, option: len(set(terms(question)) & set(terms(option)))),
    "fewest_absolutes": _best(lambda question, option: -sum(word in _ABSOLUTES for word in words(option))),
    "all": lambda question, options: [set(range(len(options)))],
    "none": lambda question, options: [set()],
}


def expected_match(guesses: list[set[int]], answer: Sequence[int]) -> Fraction:
    return Fraction(guesses.count(set(answer)), len(guesses))


def chance(guesses: list[set[int]], answer: Sequence[int], option_count: int) -> Fraction:
    """The rule's expected exact match when the item's labels are shuffled among its options."""
    right_size = sum(len(guess) == len(set(answer)) for guess in guesses)
    return Fraction(right_size, len(guesses) * math.comb(option_count, len(set(answer))))
