"""What is done to each shard of a run, in order, with nothing said of where."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, Protocol

from epiqal.article import Article
from epiqal.asking import Asker
from epiqal.checking import check
from epiqal.decisions import Verdicts
from epiqal.definitions import Definitions
from epiqal.engines.loading import Model
from epiqal.funnel import GATHERED, Funnel
from epiqal.generation import Writer
from epiqal.knowledge.linking import Linker
from epiqal.prompting import Prompts
from epiqal.records import Work
from epiqal.run_folder import RunFolder
from epiqal.settings import Config
from epiqal.shipping import judge
from epiqal.storage import Location
from epiqal.stored import read_stored
from epiqal.subsets import SUBSETS
from epiqal.taxonomy import Topic
from epiqal.waves import Runner, Stage

Phase = Literal["write", "check", "difficulty"]
ARTICLES = "articles"
FINAL = "final"  # the table of the last job, which holds all the work


@dataclass(frozen=True)
class Tally:
    """What a job did with one shard."""

    articles: int
    items: int = 0
    votes: int = 0


class Job(Protocol):
    """One stop on every shard's way. It reads the table of the stop before and writes its own."""

    @property
    def name(self) -> str: ...

    @property
    def model(self) -> Model | None: ...

    def run(self, shard: int, runner: Runner | None) -> Tally: ...


def schedule(config: Config) -> list[tuple[str, list[Phase]]]:
    """Each load of a model, with the phases that it serves.

    A phase ends on a model that the next one needs and the next begins with it, so that it stays loaded.
    """
    judged = any(SUBSETS[name].has_difficulty for name in config.subsets)
    phases: list[tuple[Phase, list[str]]] = [
        ("write", config.generation.models),
        ("check", config.checking.models),
        ("difficulty", config.difficulty.models if judged else []),
    ]
    loads: list[tuple[str, list[Phase]]] = []
    for number, (phase, names) in enumerate(phases):
        first = [name for name in names if loads and name == loads[-1][0]]
        rest = [name for name in names if name not in first]
        last = [name for name in rest if number < 2 and name in phases[number + 1][1]][-1:]
        if first:
            loads[-1][1].append(phase)
        loads += [(name, [phase]) for name in [*(name for name in rest if name not in last), *last]]
    return loads


@dataclass(frozen=True)
class Materials:
    """What the driver reads from the user's files, for the workers."""

    config: Config
    prompts: Prompts
    taxonomy: Sequence[Topic]
    graphs: Sequence[Location] = ()
    glossaries: Sequence[Location] = ()
    verdicts: Verdicts = field(default_factory=Verdicts)


def read_shard(run: RunFolder, table: str | None, shard: int) -> list[tuple[Article, Work]]:
    """A shard's articles, with the work on them that `table` holds."""
    articles = [Article.model_validate(row) for row in run.shard(ARTICLES, shard).read_rows()]
    if table is None:
        return [(article, Work(article_id=article.id)) for article in articles]
    works = [Work.model_validate_json(row["work"]) for row in run.shard(table, shard).read_rows()]
    return list(zip(articles, works, strict=True))


def finished_shards(run: RunFolder) -> range | None:
    """The shards of the final table, or None if they are not the benchmark's: a build begins by deleting them."""
    funnel = read_stored(run.root / "funnel.json", Funnel)
    shards = range(len((run.tables / ARTICLES).children()))
    files = [run.root / GATHERED, *(run.shard(FINAL, shard) for shard in shards)]
    if funnel is None or not all(file.is_file() for file in files):
        return None
    articles = sum(len(run.shard(FINAL, shard).read_rows(columns=["article_id"])) for shard in shards)
    return shards if articles == funnel.articles else None


def _write_shard(run: RunFolder, table: str, shard: int, works: Sequence[Work]) -> None:
    run.shard(table, shard).write_rows(
        [{"article_id": work.article_id, "work": work.model_dump_json()} for work in works]
    )


@dataclass
class KnowledgeJob:
    folder: RunFolder
    materials: Materials
    name: str = "knowledge"
    model: None = None

    @cached_property
    def _linker(self) -> Linker:
        return Linker(self.materials.config.knowledge, self.materials.graphs, self.folder.root / "knowledge")

    def run(self, shard: int, runner: Runner | None) -> Tally:
        articles = [article for article, _ in read_shard(self.folder, None, shard)]
        works = [Work(article_id=article.id, facts=self._linker.facts(article.text)) for article in articles]
        _write_shard(self.folder, self.name, shard, works)
        return Tally(len(works))


@dataclass
class ModelJob:
    """A model takes each article through all its phases at once, while the article's prefix is still cached."""

    folder: RunFolder
    materials: Materials
    name: str
    model: Model
    phases: list[Phase]
    source: str | None
    is_last: bool

    @cached_property
    def _writer(self) -> Writer:
        materials = self.materials
        definitions = Definitions(materials.config.difficulty, materials.glossaries, self.folder.root / "definitions")
        return Writer(Asker(materials.config, materials.prompts, self.model), materials.taxonomy, definitions)

    def run(self, shard: int, runner: Runner | None) -> Tally:
        assert runner is not None
        pairs = read_shard(self.folder, self.source, shard)
        works = runner.run([(article.id, self._phases(article, work)) for article, work in pairs])
        _write_shard(self.folder, FINAL if self.is_last else self.name, shard, works)
        drafts = [draft for work in works for draft in work.drafts]
        cast = [vote for draft in drafts for option in draft.options for vote in option.votes if vote.keep is not None]
        votes = sum(vote.model == self.model.name for vote in cast) if "check" in self.phases else 0
        return Tally(len(works), len(drafts), votes)

    def _phases(self, article: Article, work: Work) -> Stage[Work]:
        if "write" in self.phases:
            yield from self._writer.write(article, work)
            for draft in work.drafts:
                self.materials.verdicts.apply(draft)
        if "check" in self.phases:
            yield from check(self._writer.asker, article, work)
        if "difficulty" in self.phases:
            yield from judge(self._writer.asker, article, work)
        return work


def build_jobs(run: RunFolder, materials: Materials, models: dict[str, Model]) -> list[Job]:
    jobs: list[Job] = [KnowledgeJob(run, materials)] if materials.graphs else []
    loads = schedule(materials.config)
    for number, (name, phases) in enumerate(loads, 1):
        table, source = f"{number:02}-{'-'.join(phases)}", jobs[-1].name if jobs else None
        jobs.append(ModelJob(run, materials, table, models[name], phases, source, is_last=number == len(loads)))
    return jobs
