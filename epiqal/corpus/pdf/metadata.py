"""What a PDF says about itself, in its properties, its running heads and its first page."""

import re
from collections import Counter
from contextlib import suppress
from datetime import datetime
from html import unescape
from itertools import groupby

from epiqal.corpus.document import Document, find_doi, tidy
from epiqal.corpus.kinds import is_kind_label
from epiqal.corpus.licences import licence_in
from epiqal.corpus.pdf.lines import Line, Pdf
from epiqal.corpus.pdf.prose import Joiner
from epiqal.corpus.roles import Role, named_role, words_of

# Dryad, Zenodo, figshare, OSF, Dataverse, Mendeley Data, protocols.io and the funder registry.
_NOT_ARTICLES = re.compile(r"10\.(?:5061|5281|6084|17605|7910|17632|17504|13039)/")
_PART_OF_ARTICLE = re.compile(r"\.[gts]\d{3}$|(?<=elife\.\d{5})\.\d{3}$|/-/dc.*")
_PUBLISHED = re.compile(r"(?:published(?: online)?|available online|publication date):? (\w+ \w+,? \d{4})", re.I)
_COPYRIGHT_YEAR = re.compile(r"(?:©|ⓒ|copyright)[^\d]{0,30}((?:19|20)\d\d)\b", re.IGNORECASE)
_JOURNAL_IN_SUBJECT = re.compile(r"([^\d,]{4,80}?),? (?:\d|https?:|doi:)")
_JOURNAL_IN_HEAD = re.compile(r"(?:.* et al\.? )?([A-Z][^\d|:/]{4,60}?),? ?(?:\||\(?(?:19|20)\d\d\b)")


def describe(pdf: Pdf, running_heads: list[str], joiner: Joiner) -> Document:
    """A document with all but its sections."""
    first = pdf.pages[0]
    own = _before_references([line for page in pdf.pages for line in page.lines])
    opening = joiner.join([line for line in own if line.page <= first.number + 1])
    closing = joiner.join([line for page in pdf.pages[-2:] for line in page.lines])
    return Document(
        "pdf",
        doi=_doi(pdf, running_heads, [line for line in own if line.page == first.number]),
        title=_title(pdf, joiner),
        journal=_journal(pdf, running_heads),
        date=_date(pdf, f"{opening} {closing}"),
        licence=_licence(opening) or _licence(closing),
        kinds=[line.text for line in first.lines if line.top < 0.2 * first.height and is_kind_label(line.text)],
    )


def abstract_among(lines: list[Line], joiner: Joiner) -> str | None:
    """The longest passage in one size, of the title page's lines that are not the body's."""
    passages = [joiner.join(list(run)) for _, run in groupby(lines, lambda line: round(line.style.size))]
    fitting = [
        text for text in passages if len(re.findall(r"[a-z)]\. [A-Z]", text)) >= 3 and not licence_in(text[:400])
    ]
    return max(fitting, key=lambda text: len(re.findall(r" [a-z]", text)), default=None)


def _before_references(lines: list[Line]) -> list[Line]:
    ends = (number for number, line in enumerate(lines) if number > 20 and named_role(line.text) is Role.REFERENCES)
    return lines[: next(ends, None)]


def _xmp(pdf: Pdf, name: str) -> str:
    found = re.search(rf'{name}(?:>|=")([^<"]+)', pdf.xmp)
    return tidy(unescape(found[1])) if found else ""


def _doi(pdf: Pdf, running_heads: list[str], first_page: list[Line]) -> str | None:
    """A wrong DOI would make two articles one, so a page that gives several, none of them more often, gives none."""
    wrapped = "".join(line.text + ("" if re.search(r"10\.\S*[./(-]$", line.text) else " ") for line in first_page)
    # A full stop after the DOI's last digit ends the sentence, if a capital follows.
    wrapped = re.sub(r"(?<=\d\.)(?=[A-Z][a-z])", " ", wrapped)
    for texts in ([_xmp(pdf, "prism:doi")], [pdf.properties.get("subject", "")], running_heads, wrapped.split()):
        dois = Counter(
            _PART_OF_ARTICLE.sub("", doi)
            for doi in map(find_doi, texts)
            if doi and re.search(r"/.*\d", doi) and not _NOT_ARTICLES.match(doi)
        ).most_common(2)
        if len(dois) == 1 or (dois and dois[0][1] > dois[1][1]):
            return dois[0][0]
    return None


def _title(pdf: Pdf, joiner: Joiner) -> str | None:
    lines = pdf.pages[0].lines
    stated = pdf.properties.get("title", "")
    # The stated title is often the name of the typesetter's file.
    if len(stated.split()) > 3 and _letters(stated) in _letters("".join(line.text for line in lines)):
        return stated
    runs = [list(run) for _, run in groupby(lines, lambda line: line.style)]
    titles = [(run[0].style.size, joiner.join(run)) for run in runs if run[0].top < 0.6 * pdf.pages[0].height]
    fitting = [(size, text) for size, text in titles if 4 <= len(text.split()) <= 60]
    if not fitting:
        return None
    title = max(fitting, key=lambda fit: fit[0])[1]
    return re.sub(r"^(?:research|original|review) (?:article|paper) ", "", title, flags=re.IGNORECASE)


def _letters(text: str) -> str:
    return words_of(text).replace(" ", "")


def _journal(pdf: Pdf, running_heads: list[str]) -> str | None:
    if stated := _xmp(pdf, "prism:publicationName"):
        return stated
    subject = pdf.properties.get("subject", "")
    if find_doi(subject) and (found := _JOURNAL_IN_SUBJECT.match(subject)):
        return found[1]
    names = (found[1] for head in running_heads if (found := _JOURNAL_IN_HEAD.match(head)))
    return next((name for name in names if not _as_date(f"{name.strip()} 1 2000")), None)


def _date(pdf: Pdf, text: str) -> str | None:
    if (found := _PUBLISHED.search(text)) and (date := _as_date(found[1])):
        return date
    for name in ("prism:publicationDate", "prism:coverDate"):
        if stated := re.match(r"\d{4}(?:-\d\d){0,2}", _xmp(pdf, name)):
            return stated[0]
    year = _COPYRIGHT_YEAR.search(text)
    return year[1] if year else None


def _as_date(text: str) -> str | None:
    for layout in ("%B %d %Y", "%b %d %Y", "%d %B %Y", "%d %b %Y"):
        with suppress(ValueError):
            return datetime.strptime(text.replace(",", ""), layout).date().isoformat()
    return None


def _licence(text: str) -> str | None:
    """Data that an article calls "in the public domain" say nothing of its own licence."""
    licence = licence_in(text)
    return None if licence == "public domain" else licence
