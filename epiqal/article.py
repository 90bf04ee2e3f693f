"""An article, as the readers give it and the build takes it."""

from typing import Self

from pydantic import BaseModel, ConfigDict, model_validator

BLOCK_BREAK = "\n\n"
HEADING_MARK = "## "


class Article(BaseModel):
    """Both texts are blocks joined by `BLOCK_BREAK`.

    A block is a heading (it starts with `HEADING_MARK`), a paragraph on one line, or a table with a row on each line
    and ` | ` between cells. `text` is `masked_text` followed by the withheld sections.
    """

    model_config = ConfigDict(frozen=True)

    format_version: int = 1
    id: str
    source: str = ""
    source_format: str = ""
    doi: str | None = None
    title: str | None = None
    journal: str | None = None
    date: str | None = None
    licence: str | None = None
    abstract: str | None = None
    text: str
    masked_text: str | None = None

    @model_validator(mode="after")
    def _masked_text_leads(self) -> Self:
        if self.masked_text is not None and not self.text.startswith(self.masked_text):
            raise ValueError("`text` must start with `masked_text`")
        return self

    @property
    def withheld(self) -> str:
        """The Discussion, Conclusions and Limitations; empty where they cannot be separated."""
        return "" if self.masked_text is None else self.text[len(self.masked_text) :].strip()
