"""A user's corrections: a heading's role, or whether an article is taken."""

from pydantic import BaseModel, ConfigDict, Field

from epiqal.corpus.document import find_doi
from epiqal.corpus.roles import Role, heading_key
from epiqal.storage import Location
from epiqal.textfiles import read_yaml, validated


class ArticleOverride(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)

    exclude: bool = False
    include: bool = False  # take it although it is labelled an editorial or the like
    headings: dict[str, Role] = Field(default_factory=dict)


class Overrides(BaseModel):
    """`headings` applies to every article. `articles` is keyed by DOI, id, file name or the end of a path."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)

    headings: dict[str, Role] = Field(default_factory=dict)
    articles: dict[str, ArticleOverride] = Field(default_factory=dict)

    @classmethod
    def read(cls, file: Location | None) -> "Overrides":
        return cls() if file is None else validated(cls, read_yaml(file) or {}, str(file))

    def keys_for(self, source: str, article_id: str | None) -> list[str]:
        path = "/" + source.replace("\\", "/").casefold()
        return [
            key
            for key in self.articles
            if (article_id and article_id in (key, find_doi(key)))
            or path.endswith("/" + key.replace("\\", "/").lstrip("/").casefold())
        ]

    def merged(self, keys: list[str]) -> ArticleOverride:
        """All that applies to an article with these keys, with headings by `heading_key`."""
        own = [self.articles[key] for key in keys]
        tables = [self.headings, *(override.headings for override in own)]
        return ArticleOverride(
            exclude=any(override.exclude for override in own),
            include=any(override.include for override in own),
            headings={heading_key(title): role for table in tables for title, role in table.items()},
        )
