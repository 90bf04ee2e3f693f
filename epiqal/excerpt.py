"""Reduce an article to whole paragraphs that fit `max_document_tokens`."""

import re
from dataclasses import dataclass

from epiqal.article import BLOCK_BREAK, HEADING_MARK, Article
from epiqal.words import terms

_PIECE = re.compile(r"[A-Za-z]{1,7}|\S|\n")
_WITHHELD_SHARE = 0.3
_FIRST_WITHHELD_SHARE = 0.5  # one long paragraph may take this much, rather than leave C with no Discussion


def estimate_tokens(text: str) -> int:
    """A count that needs no tokenizer, so an excerpt is the same whichever models read it."""
    return round(len(_PIECE.findall(text)) * 1.05)


@dataclass(frozen=True)
class _Paragraph:
    place: int
    heading: str | None
    text: str

    @property
    def tokens(self) -> int:
        return estimate_tokens(f"{self.heading or ''}{BLOCK_BREAK}{self.text}{BLOCK_BREAK}")


def excerpt(article: Article, max_tokens: int | None) -> Article | None:
    """The article itself if it fits, and None if not one paragraph does.

    The withheld part keeps its conclusions and its opening, where authors state their findings. The rest goes to the
    paragraphs that have most in common with those, or with the abstract: they hold the evidence.
    """
    if max_tokens is None or estimate_tokens(article.text) <= max_tokens:
        return article
    closing = sorted(_paragraphs(article.withheld), key=lambda part: "conclu" not in (part.heading or "").lower())
    withheld = _fill(closing, max_tokens * _WITHHELD_SHARE) or _fill(closing, max_tokens * _FIRST_WITHHELD_SHARE)[:1]
    subject = set(terms(_joined(withheld) or article.abstract or article.text))

    def relevance(paragraph: _Paragraph) -> float:
        held = set(terms(paragraph.text))
        has_figures = bool(re.search(r"\d%|\d\.\d", paragraph.text)) and " | " not in paragraph.text
        return float(len(held & subject) / (len(held) + 20) ** 0.5 * (2 if has_figures else 1))

    body = sorted(_paragraphs(article.masked_text or article.text), key=relevance, reverse=True)
    kept = _joined(_fill(body, max_tokens - sum(paragraph.tokens for paragraph in withheld)))
    if not kept:
        return None
    if not withheld:
        return article.model_copy(update={"text": kept, "masked_text": None})
    return article.model_copy(update={"text": kept + BLOCK_BREAK + _joined(withheld), "masked_text": kept})


def _paragraphs(text: str) -> list[_Paragraph]:
    found, heading = [], None
    for place, block in enumerate(text.split(BLOCK_BREAK)):
        if block.startswith(HEADING_MARK):
            heading = block
        elif block.strip():
            found.append(_Paragraph(place, heading, block))
    return found


def _fill(ranked: list[_Paragraph], room: float) -> list[_Paragraph]:
    chosen = []
    for paragraph in ranked:
        if paragraph.tokens <= room:
            chosen.append(paragraph)
            room -= paragraph.tokens
    return chosen


def _joined(paragraphs: list[_Paragraph]) -> str:
    blocks, heading = [], None
    for paragraph in sorted(paragraphs, key=lambda paragraph: paragraph.place):
        if paragraph.heading and paragraph.heading != heading:
            heading = paragraph.heading
            blocks.append(heading)
        blocks.append(paragraph.text)
    return BLOCK_BREAK.join(blocks)
