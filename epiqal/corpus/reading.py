"""Read any supported file into outcomes. A bad file costs only itself."""

import gzip
import os
from collections.abc import Iterator

from epiqal.article import Article
from epiqal.corpus.document import UnusableError
from epiqal.corpus.formats import HEAD_BYTES, Format, format_of, require_article_name
from epiqal.corpus.jats import read_jats
from epiqal.corpus.outcome import Outcome, outcome_of
from epiqal.corpus.overrides import Overrides
from epiqal.corpus.sources import Source, find_sources
from epiqal.errors import UserError


def read_file(path: str | os.PathLike[str], overrides: Overrides | None = None) -> list[Article]:
    """The articles in one file, without Ray. A file that gives none is a `UserError` that says why."""
    sources = find_sources([os.fspath(path)])
    outcomes = [outcome for source in sources for outcome in read_source(source, overrides or Overrides())]
    articles = [outcome.article for outcome in outcomes if outcome.article]
    if not articles:
        raise UserError("\n".join(f"{outcome.source}: {outcome.reason}: {outcome.detail}" for outcome in outcomes))
    return articles


def read_source(source: Source, overrides: Overrides) -> Iterator[Outcome]:
    name = source.file.label
    try:
        require_article_name(source.file.name)
        content = source.file.read()
        if content.startswith(b"\x1f\x8b"):
            content = gzip.decompress(content)
        if format_of(name, content[:HEAD_BYTES]) is not Format.JATS:
            raise UnusableError("unsupported", "Only JATS is read.")
        yield from (outcome_of(document, name, overrides) for document in read_jats(content))
    except UnusableError as error:
        yield Outcome.failed(name, error)
