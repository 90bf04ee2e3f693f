"""The sentences that code offers a small model to write from, which then are the item's evidence."""

import re
from dataclasses import dataclass

from epiqal.evidence import Document
from epiqal.grounding import Brief
from epiqal.hashing import random_of
from epiqal.records import Span
from epiqal.words import coverage, numbers, overlap, terms, words

LIMITATION = re.compile(
    r"\b(limitations?|future|further (work|stud|research)|may have|could not|should|needed|unable|unclear)", re.I
)
OUTSIDE_LITERATURE = re.compile(
    r"\[\d|\bet al\b|\b(previous|earlier|other|prior) (stud|research|trial|report|work)", re.I
)
_COMPARISON = re.compile(r"\b(than|times|compared|associated|higher|lower|risk|odds|fell|rose|increase|reduc)", re.I)
_POINTS_ELSEWHERE = re.compile(r"^(this|these|it|they|such|however|therefore|thus)\b| \| |^(table|fig)", re.I)
_NUMBER = r"[0-9]+(?:[.,][0-9]+)*"
_SUPPORTED = 0.5  # of a conclusion's terms are in its evidence


@dataclass(frozen=True)
class Offer:
    sentences: list[str]
    evidence: list[Span]


def offers(brief: Brief) -> list[Offer]:
    """Best first, less what this article's earlier items were written from."""
    found = _conclusions(brief) if brief.subset.masked else _pairs(brief) if brief.subset.inferred else _facts(brief)
    used = [option.evidence for draft in brief.earlier for option in draft.options if option.correct]
    return [offer for offer in found if offer.evidence not in used]


def self_contained(document: Document) -> list[Span]:
    return [
        span
        for span in document.sentences
        if 6 <= len(words(document[span])) <= 55 and not _POINTS_ELSEWHERE.search(document[span])
    ]


def like_figures(answer: str, sentences: list[str]) -> list[str]:
    """If the answer is a number with a unit, such as "14%" or "48 cases", the other numbers with that unit."""
    if not (figure := re.fullmatch(rf"{_NUMBER}( ?%| [a-z]+)", answer)):
        return []
    same_unit = rf"(?<![\w.,–-]){_NUMBER}{figure[1]}(?!\w| CI| confidence)"
    return list(dict.fromkeys(found for text in sentences for found in re.findall(same_unit, text) if found != answer))


def _own_findings(brief: Brief) -> list[Span]:
    """In seeded order, which settles ties."""
    document = brief.document
    spans = [span for span in self_contained(document) if not OUTSIDE_LITERATURE.search(document[span])]
    return random_of(brief.config.seed, brief.item_id, "offers").sample(spans, len(spans))


def _on_topic(brief: Brief, text: str) -> float:
    return coverage(text, f"{brief.topic.name} {brief.topic.description}") if brief.topic else 0


def _facts(brief: Brief) -> list[Offer]:
    """A sentence that lists several like things holds its own distractors."""

    def merit(span: Span) -> float:
        text = brief.document[span]
        listing = min(text.count(", ") + text.count(" and "), 2) + min(len(numbers(text)), 3) / 2
        return listing + 4 * _on_topic(brief, text) - len(words(text)) / 30

    return [Offer([brief.document[span]], [span]) for span in sorted(_own_findings(brief), key=merit, reverse=True)]


def _pairs(brief: Brief) -> list[Offer]:
    """A comparison between groups, with the sentence that has most in common with it."""
    document, findings = brief.document, _own_findings(brief)
    body = [span for span in findings if span.end <= len(brief.article.masked_text or document.text)]

    def merit(span: Span) -> float:
        denied = bool(re.search(r"\b(not|same|no difference)\b", document[span]))
        return min(len(_COMPARISON.findall(document[span])), 2) - 2 * denied + _on_topic(brief, document[span])

    found = []
    for span in sorted(body, key=merit, reverse=True)[:12]:
        held = set(terms(document[span]))
        if others := [other for other in body if other != span]:
            partner = max(others, key=lambda other: overlap(held, set(terms(document[other]))))
            pair = sorted([span, partner], key=lambda part: part.start)
            found.append(Offer([document[span], document[partner]], pair))
    return found


def _conclusions(brief: Brief) -> list[Offer]:
    """Sentences of the Discussion that two sentences of the body bear out."""
    found = []
    for span in self_contained(brief.withheld):
        text = brief.withheld[span]
        if LIMITATION.search(text) or OUTSIDE_LITERATURE.search(text):
            continue
        evidence = sorted((span for share, span in brief.document.ranked(text)[:2] if share), key=lambda s: s.start)
        support = coverage(text, " ".join(brief.document[span] for span in evidence))
        if support >= _SUPPORTED:
            found.append((support - len(words(text)) / 60, Offer([text], evidence)))
    return [offer for _, offer in sorted(found, key=lambda pair: -pair[0])]
