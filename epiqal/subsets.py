"""The three subsets, as data. Their wording is in the prompts."""

from dataclasses import dataclass

from epiqal.article import Article
from epiqal.settings import SubsetName


@dataclass(frozen=True)
class Subset:
    name: SubsetName
    kinds: tuple[str, ...]  # of distractor
    kinds_without_evidence: tuple[str, ...] = ()
    masked: bool = False  # tested without the Discussion, from which its correct options come
    has_topic: bool = True
    stated: bool = False  # every option is something that the document says
    inferred: bool = False  # correct options follow from two pieces of evidence and a principle
    has_difficulty: bool = True

    def document(self, article: Article) -> str:
        """What checkers and tested models read."""
        if not self.masked:
            return article.text
        if article.masked_text is None:
            raise ValueError(f"{article.id} has no masked text")
        return article.masked_text


SUBSETS: dict[SubsetName, Subset] = {
    "A": Subset(
        "A", ("other_role", "other_population", "other_place", "other_time"), stated=True, has_difficulty=False
    ),
    "B": Subset("B", ("attribution_shift", "causal_reversal", "principle_mismatch"), inferred=True),
    "C": Subset(
        "C",
        ("incorrect_conclusion", "causal_reversal", "limitation", "outside_literature", "background"),
        kinds_without_evidence=("limitation", "outside_literature"),
        masked=True,
        has_topic=False,
    ),
}
