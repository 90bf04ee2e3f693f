"""Compare texts by their words, with no model."""

import re
import unicodedata
from collections.abc import Set
from functools import lru_cache

_NUMBER = re.compile(r"\d+(?:[.,]\d+)*")
_WORD = re.compile(rf"{_NUMBER.pattern}|[^\W\d_]+")
_ASCII_WORD = re.compile(rf"[a-z]+|{_NUMBER.pattern}", re.ASCII)  # the same words, found faster
_STEM_LETTERS = 6
_FUNCTION_WORDS = frozenset(
    re.findall(
        r"\w+",
        """a about also among an and are as at be been being but by can could did do does for from had has have in
        into is it its may might of on or our s such than that the their there these they this those to was we were
        what when where which while who whom with would""",
    )
)


def words(text: str) -> list[str]:
    if text.isascii():
        return _ASCII_WORD.findall(text.lower())
    return _WORD.findall(unicodedata.normalize("NFKC", text).casefold())


def terms(text: str) -> list[str]:
    """The words that carry meaning, cut to a rough stem. Negations and numbers stay whole."""
    return [
        word if word[0].isdigit() else word.removesuffix("s")[:_STEM_LETTERS]
        for word in words(text)
        if word not in _FUNCTION_WORDS
    ]


def numbers(text: str) -> set[str]:
    return {number.replace(",", "") for number in _NUMBER.findall(unicodedata.normalize("NFKC", text))}


def coverage(text: str, within: str) -> float:
    """The share of the terms of `text` that `within` has too."""
    wanted = set(terms(text)) or set(words(text))
    return len(wanted & {*terms(within), *words(within)}) / len(wanted) if wanted else 0.0


def overlap(first: Set[object], second: Set[object]) -> float:
    """Jaccard's index."""
    return len(first & second) / len(first | second) if first or second else 1.0


def holds_phrase(text: str, phrase: str) -> bool:
    return bool(words(phrase)) and f" {' '.join(words(phrase))} " in f" {' '.join(words(text))} "


@lru_cache(256)  # each of an item's options is compared with every other
def wording(option: str) -> str:
    """What is left of an option when case, spacing and articles are ignored. Signs stay: <5 is not >5."""
    kept = re.findall(r"\d+(?:[.,]\d+)*|\w+|[<>≤≥=+%]|(?<!\w)[-−](?=\d)|(?<=\w)[-−](?!\w)", option.casefold())
    return " ".join(kept[1:] if len(kept) > 1 and kept[0] in ("a", "an", "the") else kept)


def one_line(text: str) -> str:
    """A model's text with single spaces, and none of the control characters that JSON lets it spell."""
    return " ".join(re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text).split())


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
