"""Tell a file's format from its name, checked against its first bytes."""

import re
from enum import StrEnum
from pathlib import PurePosixPath

from epiqal.corpus.document import UnusableError
from epiqal.textfiles import decode


class Format(StrEnum):
    JATS = "jats"
    PDF = "pdf"
    MARKDOWN = "markdown"
    TEXT = "text"
    JSONL = "jsonl"
    PARQUET = "parquet"
    ZIP = "zip"
    TAR = "tar"


ARCHIVES = frozenset({Format.ZIP, Format.TAR})
TABLES = frozenset({Format.JSONL, Format.PARQUET})
HEAD_BYTES = 2048

_SUFFIXES = {
    Format.JATS: (".xml", ".nxml", ".jats"),
    Format.PDF: (".pdf",),
    Format.MARKDOWN: (".md", ".markdown"),
    Format.TEXT: (".txt", ".text"),
    Format.JSONL: (".jsonl", ".ndjson"),
    Format.PARQUET: (".parquet",),
    Format.ZIP: (".zip",),
    Format.TAR: (".tar", ".tgz", ".tar.bz2", ".tbz2", ".tar.xz", ".txz"),
}
_FOLDER_NOTES = re.compile(r"(?:readme|licen[cs]e|copying|changelog|manifest)(?:\.(?:md|txt|xml))?", re.IGNORECASE)
_HTML = re.compile(r"(?:<\?xml[^>]*>\s*)?(?:<!--.*?-->\s*)?<(?:!doctype\s+html|html|head)\b", re.IGNORECASE | re.DOTALL)
_JATS = re.compile(r"<\?xml|<!DOCTYPE\s+(?:article|pmc-articleset)|<(?:article|pmc-articleset)\b")


def format_by_name(name: str) -> Format | None:
    stem = name.lower().removesuffix(".gz")
    return next((kind for kind, suffixes in _SUFFIXES.items() if stem.endswith(suffixes)), None)


def is_collection(name: str) -> bool:
    return format_by_name(name) in ARCHIVES | TABLES


def is_litter(path: str) -> bool:
    """Hidden files and what operating systems and editors leave behind, which are not even listed."""
    return path.endswith(".partial") or any(
        (part.startswith((".", "~$")) and part != "..") or part in ("__MACOSX", "Thumbs.db", "desktop.ini")
        for part in PurePosixPath(path).parts
    )


def require_article_name(name: str) -> None:
    """Refuse by name alone, so that a folder's images and videos are never opened."""
    if _FOLDER_NOTES.fullmatch(name):
        raise UnusableError("not_an_article", "By its name it describes the folder.")
    # A download named after its DOI or id has no suffix to speak of.
    suffix = PurePosixPath(name.lower().removesuffix(".gz")).suffix
    if format_by_name(name) is None and re.fullmatch(r"\.[a-z][a-z0-9]{0,4}", suffix):
        raise UnusableError("unsupported", f"Files of type {suffix} are not read.")


def format_of(name: str, head: bytes) -> Format:
    """PDF and JATS are known by their content, whatever they are called."""
    named = format_by_name(name)
    text = decode(head).lstrip()
    if not text and len(head) < HEAD_BYTES:
        raise UnusableError("empty", "The file is empty.")
    if head.lstrip().startswith(b"%PDF-") or (named is Format.PDF and b"%PDF-" in head):
        return Format.PDF
    if _HTML.match(text):
        raise UnusableError("mislabelled", "It is a web page, perhaps a login or error page saved by a download.")
    if _JATS.match(text) or (named is Format.JATS and text[:1] in ("<", "")):
        return Format.JATS
    if named is None:
        raise UnusableError("unsupported", "Neither its name nor its content is that of a format that is read.")
    is_binary = text.count("\0") > len(text) / 100 or head.startswith(b"PK\x03\x04")
    if named in (Format.PDF, Format.JATS) or (is_binary and named is not Format.PARQUET):
        found = "binary data of another kind" if is_binary else "other text"
        raise UnusableError("mislabelled", f"It is named as {named} but holds {found}.")
    return named
