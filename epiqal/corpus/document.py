"""What a format's reader finds in a file, before the Discussion is cut out."""

import re
import unicodedata
from dataclasses import dataclass, field

from epiqal.corpus.roles import Role

_DOI = re.compile(r"\b10\.\d{4,9}/[^\s\"]+")
_INVISIBLE = re.compile("\x1b\\[[0-9;]*m|[\x00-\x08\x0e-\x1b\x7f\xad\u200b\u2060-\u2064\ufeff\ud800-\udfff]")
_LIGATURE = re.compile("[\ufb00-\ufb06]")


class UnusableError(Exception):
    """A file or record that gives no article. It costs only itself."""

    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(reason, detail)
        self.reason = reason
        self.detail = detail


@dataclass(slots=True)
class Section:
    """A heading and the blocks up to the next one. Nesting is given by `level`, with 1 at the top."""

    title: str = ""
    level: int = 1
    blocks: list[str] = field(default_factory=list)
    declared: Role | None = None  # what the markup or layout says, for a title that says nothing
    is_front_matter: bool = False  # a structured abstract has "Results" too


@dataclass(slots=True)
class Document:
    source_format: str
    sections: list[Section] = field(default_factory=list)
    id: str | None = None
    doi: str | None = None
    title: str | None = None
    journal: str | None = None
    date: str | None = None
    licence: str | None = None
    abstract: str | None = None
    kinds: list[str] = field(default_factory=list)  # the publisher's labels, such as "Viewpoint"
    doubt: str | None = None  # why the reader cannot vouch for where the Discussion starts and ends


def tidy(text: str) -> str:
    """One line, with single spaces, composed accents, and no ligatures or invisible characters."""
    text = _INVISIBLE.sub("", text)
    if not text.isascii():
        text = unicodedata.normalize("NFC", _LIGATURE.sub(lambda found: unicodedata.normalize("NFKC", found[0]), text))
    return " ".join(text.split())


def find_doi(text: str) -> str | None:
    """The first DOI in `text`, in lower case and without the punctuation of the sentence round it."""
    found = _DOI.search(text)
    if not found:
        return None
    doi = found[0].lower().rstrip(".,;:")
    while doi[-1] in ")]>" and doi.count(doi[-1]) > doi.count("([<"[")]>".index(doi[-1])]):
        doi = doi[:-1].rstrip(".,;:")
    return doi
