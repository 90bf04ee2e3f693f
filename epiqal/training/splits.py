"""Split lessons by article, and store the splits as tables that any worker can read."""

import hashlib
import itertools
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Literal

from pydantic import BaseModel
from scipy.cluster.hierarchy import DisjointSet

from epiqal.adapter_info import Task
from epiqal.errors import UserError
from epiqal.hashing import digest
from epiqal.run_folder import RunFolder
from epiqal.settings import Config
from epiqal.storage import Location
from epiqal.training.lessons import Lesson, read_lessons

Split = Literal["train", "validation", "test"]
SPLITS: tuple[Split, ...] = ("train", "validation", "test")
_LESSONS_PER_SHARD = 64


class SplitSize(BaseModel):
    articles: int = 0
    items: int = 0
    items_with_no_answer: int = 0
    correct_options: int = 0
    wrong_options: int = 0
    decided_by_people: int = 0

    def count(self, lesson: Lesson) -> None:
        self.items += 1
        self.items_with_no_answer += not lesson.answer
        self.correct_options += len(lesson.answer)
        self.wrong_options += sum(label.correct is False for label in lesson.labels)
        self.decided_by_people += sum(label.person is not None for label in lesson.labels)


@dataclass
class Corpus:
    sizes: dict[Split, SplitSize] = field(default_factory=lambda: {split: SplitSize() for split in SPLITS})
    left_out: Counter[str] = field(default_factory=Counter)
    trained_on: set[str] = field(default_factory=set)
    digest: str = ""


def store_splits(task: Task, data: Location, config: Config, folder: RunFolder) -> Corpus:
    """Reads the data twice, so as to hold one shard of it at a time."""
    articles = _articles(read_lessons(task, data, Counter()))
    split_of = _assign(sorted(set(articles.values())), config, data)
    corpus, contents = Corpus(), hashlib.sha256()
    folder.tables.delete()
    lessons = read_lessons(task, data, corpus.left_out)
    for shard in itertools.count():
        if not (chunk := list(itertools.islice(lessons, _LESSONS_PER_SHARD))):
            break
        rows: dict[Split, list[dict[str, str]]] = {}
        for lesson in chunk:
            lesson.article = articles[lesson.keys[0]]
            split = split_of[lesson.article]
            rows.setdefault(split, []).append({"lesson": lesson.model_dump_json()})
            contents.update(f"{split}{rows[split][-1]['lesson']}".encode())
            corpus.sizes[split].count(lesson)
            corpus.trained_on.update(lesson.keys if split != "test" else ())
        for split, held in rows.items():
            folder.shard(split, shard).write_rows(held)
    for split, count in Counter(split_of.values()).items():
        corpus.sizes[split].articles = count
    corpus.digest, corpus.left_out = contents.hexdigest(), +corpus.left_out
    _refuse_one_class(task, corpus, data)
    return corpus


def read_lesson_file(file: Location) -> list[Lesson]:
    return [Lesson.model_validate_json(row["lesson"]) for row in file.read_rows()]


def read_split(folder: RunFolder, split: Split) -> Iterator[list[Lesson]]:
    """A shard at a time."""
    return map(read_lesson_file, (folder.tables / split).children())


def _articles(lessons: Iterable[Lesson]) -> dict[str, str]:
    """By key, the article's name. Lessons that share an id, a DOI or an opening are of one article."""
    linked: DisjointSet[str] = DisjointSet()
    for lesson in lessons:
        for key in lesson.keys:
            linked.add(key)
            linked.merge(lesson.keys[0], key)
    return {key: min(keys) for keys in linked.subsets() for key in keys}


def _assign(articles: list[str], config: Config, data: Location) -> dict[str, Split]:
    settings = config.training
    test, validation = (max(round(len(articles) * s), 1) for s in (settings.test_share, settings.validation_share))
    if len(articles) <= test + validation:
        raise UserError(
            f"{data} has usable items of only {len(articles)} article{'s' * (len(articles) != 1)}. Training needs at "
            "least one each to learn from, to validate on and to test on, and a useful model needs hundreds."
        )
    ordered = sorted(articles, key=lambda article: digest(config.seed, article, "split"))
    return {
        article: "test" if place < test else "validation" if place < test + validation else "train"
        for place, article in enumerate(ordered)
    }


def _refuse_one_class(task: Task, corpus: Corpus, data: Location) -> None:
    """The evaluator needs both classes in validation too, to be calibrated."""
    for split in SPLITS[: 2 if task == "evaluator" else 1]:
        size = corpus.sizes[split]
        if not size.correct_options or not size.wrong_options:
            raise UserError(
                f"{data}: its {split} split has {size.correct_options} correct and {size.wrong_options} wrong options, "
                "and nothing can be learnt from one class only. Add articles that have both."
            )
