"""What became of one file or record: an article, or the reason that there is none."""

from dataclasses import dataclass

from epiqal.article import Article
from epiqal.corpus.cut import Cut, cut
from epiqal.corpus.document import Document, UnusableError
from epiqal.corpus.kinds import require_research
from epiqal.corpus.limits import check_text_length
from epiqal.corpus.overrides import Overrides
from epiqal.corpus.roles import Role, heading_key
from epiqal.hashing import digest

TEXT_ID_PREFIX = "text-"


@dataclass(frozen=True, slots=True)
class Outcome:
    source: str
    source_format: str = ""
    article: Article | None = None
    id: str = ""  # known for some skipped articles too
    title: str = ""
    reason: str = ""  # why it was skipped
    detail: str = ""  # that reason as a sentence, or why the article has no `masked_text`
    headings: tuple[tuple[str, int, Role], ...] = ()  # title, level, role
    overrides_used: tuple[str, ...] = ()

    @classmethod
    def failed(cls, source: str, error: UnusableError, source_format: str = "") -> "Outcome":
        return cls(source, source_format, reason=error.reason, detail=error.detail)


def outcome_of(document: Document, source: str, overrides: Overrides) -> Outcome:
    # An id that comes from the text is that of the text before corrections, so that an override can name it.
    parts = cut(document, {})
    article_id = document.doi or document.id or TEXT_ID_PREFIX + digest(parts.text, length=12)
    keys = overrides.keys_for(source, article_id)
    override = overrides.merged(keys)
    if override.headings:
        parts = cut(document, override.headings)
    titles = {heading_key(section.title) for section in document.sections} if override.headings else set()
    used = keys + [
        heading_override(key, title)
        for key, table in [("", overrides.headings), *((key, overrides.articles[key].headings) for key in keys)]
        for title in table
        if heading_key(title) in titles
    ]
    article, reason, detail = None, "", parts.unmasked_because
    try:
        if override.exclude:
            raise UnusableError("excluded", "The overrides file excludes it.")
        if not override.include:
            require_research(document, parts)
        article = _article(document, parts, article_id, source)
    except UnusableError as error:
        reason, detail = error.reason, error.detail
    headings = zip(document.sections, parts.roles, strict=True)
    return Outcome(
        source,
        document.source_format,
        article,
        article_id if parts.text or document.doi else "",
        document.title or "",
        reason,
        detail,
        tuple((section.title, section.level, role) for section, role in headings if section.title),
        tuple(used),
    )


def heading_override(article_key: str, title: str) -> str:
    """How messages name one heading's correction."""
    return f'heading "{title}"' + (f" of {article_key}" if article_key else "")


def _article(document: Document, parts: Cut, article_id: str, source: str) -> Article:
    if not parts.text:
        raise UnusableError("no_body", "It has no body text.")
    check_text_length(len(parts.text))
    return Article(
        id=article_id,
        source=source,
        source_format=document.source_format,
        doi=document.doi,
        title=document.title,
        journal=document.journal,
        date=document.date,
        licence=document.licence,
        abstract=parts.abstract,
        text=parts.text,
        masked_text=parts.masked_text,
    )
