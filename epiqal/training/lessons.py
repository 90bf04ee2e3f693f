"""Read a run's votes, or a benchmark's items, as what a model is to learn."""

from collections import Counter
from collections.abc import Iterator

from pydantic import BaseModel, Field

from epiqal.adapter_info import Task, article_keys
from epiqal.errors import UserError
from epiqal.items import Item, read_benchmark
from epiqal.jobs import FINAL, finished_shards, read_shard
from epiqal.records import Option
from epiqal.review.store import read_verdicts
from epiqal.roles import kind_of_run
from epiqal.run_folder import RunFolder
from epiqal.storage import Location
from epiqal.subsets import SUBSETS


class Label(BaseModel):
    """Whether an option is correct. Where there is a person's word, that is the target."""

    target: float
    group: bool | None = None  # the checking group's majority
    person: bool | None = None

    @property
    def correct(self) -> bool | None:
        return None if self.target == 0.5 else self.target > 0.5


class Lesson(BaseModel):
    """A question with its labelled options."""

    id: str
    subset: str | None
    keys: list[str]  # of its article
    article: str = ""  # one name for all the lessons that share a key
    document: str
    question: str
    options: list[str]
    labels: list[Label]

    @property
    def answer(self) -> list[int]:
        return [place for place, label in enumerate(self.labels) if label.correct]

    def as_item(self) -> Item:
        fields = self.model_dump(include={"id", "subset", "document", "question", "options"})
        return Item(**fields, article_id=self.article, answer=self.answer)


class _Row(Item):
    options: list[str] = Field(max_length=26)  # published benchmarks keep rows whose options were all rejected


def read_lessons(task: Task, data: Location, left_out: Counter[str]) -> Iterator[Lesson]:
    """`left_out` counts what could not be used, by cause."""
    if task == "evaluator" and kind_of_run(data) == "build":
        yield from _from_votes(RunFolder(data, "build"), left_out)
        return
    for item in read_benchmark(data, _Row):
        if not item.options:
            left_out["items with no options"] += 1
            continue
        labels = []
        for place in range(len(item.options)):
            correct, reviewed = place in item.answer, place < len(item.reviewed) and item.reviewed[place]
            labels.append(Label(target=correct, person=correct) if reviewed else Label(target=correct, group=correct))
        fields = item.model_dump(include={"id", "subset", "document", "question", "options"})
        yield Lesson(**fields, keys=article_keys(item.article_id, item.doi, item.document), labels=labels)


def _from_votes(run: RunFolder, left_out: Counter[str]) -> Iterator[Lesson]:
    """Every option that was voted on, whether or not it shipped, with the decisions made up to now."""
    if (shards := finished_shards(run)) is None:
        raise UserError(
            f"{run.root} lacks some of its votes, as after a build that was stopped: run the same build again. "
            f"To learn from the shipped labels alone, give {run.root / 'benchmark.jsonl'}."
        )
    verdicts = read_verdicts(run.root)
    for shard in shards:
        for article, work in read_shard(run, FINAL, shard):
            for draft in work.drafts:
                verdicts.apply(draft)
                if draft.discarded:
                    left_out["items that a reviewer discarded"] += 1
                    continue
                labelled = [(option, label) for option in draft.options if (label := _label(option))]
                left_out["options with no vote"] += len(draft.options) - len(labelled)
                if labelled:
                    document = SUBSETS[draft.subset].document(article)
                    yield Lesson(
                        id=draft.id,
                        subset=draft.subset,
                        keys=article_keys(article.id, article.doi, document),
                        document=document,
                        question=draft.question,
                        options=[option.text for option, _ in labelled],
                        labels=[label for _, label in labelled],
                    )


def _label(option: Option) -> Label | None:
    """The target is the share of votes for `correct`: 8 keeps of 12 reject an option, but do not make it wrong."""
    votes = [0.5 if vote.unclear else vote.keep == option.correct for vote in option.votes if vote.keep is not None]
    voted = Label(target=sum(votes) / len(votes)) if votes else None
    group = voted.correct if voted else None
    if option.decision:
        person = (option.decision == "accept") == option.correct
        return Label(target=person, group=group, person=person)
    return Label(target=voted.target, group=group) if voted else None
