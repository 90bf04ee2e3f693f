"""Put a benchmark's items to the models under test."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from epiqal.adapter_info import article_keys
from epiqal.answering import answer, answer_prompt
from epiqal.asking import Asker
from epiqal.engines.loading import Model
from epiqal.engines.spec import ModelSpec
from epiqal.errors import UserError
from epiqal.examples import Example, Examples
from epiqal.hashing import digest
from epiqal.items import Item, read_benchmark
from epiqal.jobs import Tally
from epiqal.predictions import Prediction
from epiqal.prompting import Prompts
from epiqal.provenance import Provenance
from epiqal.roles import Builders
from epiqal.run_folder import RunFolder
from epiqal.scoring import Score, score_records
from epiqal.settings import Config, Evaluation
from epiqal.statistics.traits import Traits
from epiqal.storage import Location
from epiqal.stored import read_stored, write_lines, write_stored
from epiqal.textfiles import read_jsonl
from epiqal.waves import Runner, Stage, together

ITEMS = "items"
_PENDING = "tables/items.jsonl"  # until they are scored, items.jsonl stays with the earlier results
_MODES = {"both": (False, True), "with": (True,), "without": (False,)}


class Protocol(Provenance):
    """How one model was evaluated. The folder's config.yaml is only that of the latest invocation."""

    name: str
    spec: ModelSpec
    seed: int
    evaluation: Evaluation


@dataclass(frozen=True)
class Sharded:
    shards: int
    rounds: dict[str | None, tuple[int, ...]]  # by subset, those of the items that have the most stem versions


def changed_items(folder: RunFolder, benchmark: Location) -> int:
    """How many of the items that were scored here are no longer as they were. Another benchmark is refused."""
    if not (folder.root / "predictions.jsonl").is_file():
        return 0
    earlier, now = (
        {(item.id, item.article): item.fingerprint for item in read_benchmark(place, Traits)}
        for place in (folder.root, benchmark)
    )
    if earlier.keys().isdisjoint(now):
        raise UserError(f"{folder.root} holds the results of another benchmark: give this one its own folder")
    return sum(now.get(key) != fingerprint for key, fingerprint in earlier.items())


def shard_items(folder: RunFolder, benchmark: Location, articles_per_shard: int) -> Sharded:
    """Copy the items, and split them so that each article's stay together, holding one shard at a time."""
    folder.tables.delete()
    write_lines(folder.root / _PENDING, read_benchmark(benchmark, Item))
    offsets: dict[str | None, list[int]] = defaultdict(list)
    rounds: dict[str | None, Counter[tuple[int, ...]]] = defaultdict(Counter)
    with (folder.root / _PENDING).open() as stream:
        while True:
            offset = stream.tell()
            if not (line := stream.readline()):
                break
            item = Item.model_validate_json(line)
            offsets[item.article_id].append(offset)
            rounds[item.subset][_rounds(item)] += 1
        groups = list(offsets.values())
        starts = range(0, len(groups), articles_per_shard)
        for number, start in enumerate(starts):
            rows = []
            for offset in (offset for group in groups[start : start + articles_per_shard] for offset in group):
                stream.seek(offset)
                rows.append({"item": stream.readline().decode()})
            folder.shard(ITEMS, number).write_rows(rows)
    commonest_first = {subset: [each for each, _ in found.most_common()] for subset, found in rounds.items()}
    return Sharded(len(starts), {subset: max(found, key=len) for subset, found in commonest_first.items()})


def _rounds(item: Item) -> tuple[int, ...]:
    return tuple(stem.round for stem in item.stems)


@dataclass
class AnswerJob:
    folder: RunFolder
    config: Config
    prompts: Prompts
    name: str
    model: Model
    examples: Examples = field(default_factory=Examples)
    roles: list[str] | None = None
    rounds: dict[str | None, tuple[int, ...]] = field(default_factory=dict)

    def run(self, shard: int, runner: Runner | None) -> Tally:
        assert runner is not None
        by_article: dict[str, list[Item]] = defaultdict(list)
        for row in self.folder.shard(ITEMS, shard).read_rows():
            item = Item.model_validate_json(row["item"])
            by_article[item.article_id or ""].append(item)
        answered = runner.run([(article_id, self._article(items)) for article_id, items in by_article.items()])
        rows = [{"prediction": prediction.model_dump_json()} for article in answered for prediction in article]
        self.folder.shard(self.name, shard).write_rows(rows)
        return Tally(articles=len(by_article), items=sum(map(len, by_article.values())))

    def _article(self, items: list[Item]) -> Stage[list[Prediction]]:
        modes = _MODES["without" if self.model.is_evaluator else self.config.evaluation.chain_of_thought]
        return together(self._put(item, cot, *form) for item in items for cot in modes for form in self._forms(item))

    def _forms(self, item: Item) -> Iterator[tuple[int | None, str]]:
        """The shipped question; and its versions, if it has them all, so that rounds are compared on the same items."""
        yield None, item.question
        if self.config.evaluation.stem_versions and len(item.stems) > 1 and _rounds(item) == self.rounds[item.subset]:
            yield from ((stem.round, stem.question) for stem in item.stems)

    def _put(self, item: Item, cot: bool, version: int | None, question: str) -> Stage[Prediction]:
        asker = Asker(self.config, self.prompts, self.model)
        examples = [] if self.model.is_evaluator else self.examples.shown_with(item)
        given = yield from answer(
            asker, item.id, item.document, question, item.options, chain_of_thought=cot, examples=examples
        )
        return Prediction(
            id=item.id,
            model=self.model.name,
            cot=cot,
            answer=given.chosen,
            status=given.status,
            fingerprint=item.fingerprint,
            round=version,
            stem=None if version is None else digest(question),
            marks=[
                *given.marks,
                *([f"{len(examples)}-shot"] if examples else []),
                *(["trained on some of these articles"] if trained_on(self.model, item) else []),
            ],
            roles=self.roles,
            reply=given.reply,
        )


def trained_on(model: Model, item: Item) -> bool:
    return model.info is not None and model.info.has_seen(article_keys(item.article_id, item.doi, item.document))


def choose_examples(benchmark: Location, config: Config, prompts: Prompts) -> Examples:
    if config.evaluation.shots:
        probe = [Example(None, "passage", "question", ["option"], "A")]
        if answer_prompt(prompts, "", "", ["option"], examples=probe) == answer_prompt(prompts, "", "", ["option"]):
            raise UserError(f"evaluation.shots is set, but the answer.j2 in {config.prompts} does not use `examples`")
    return Examples.choose(read_benchmark(benchmark, Item), config.evaluation.shots, config.seed)


def keep_predictions(folder: RunFolder, job: AnswerJob, shards: int) -> None:
    """Each model has its own file, so evaluating one more leaves the others' in place."""
    rows = (row for shard in range(shards) for row in folder.shard(job.name, shard).read_rows())
    predictions = (Prediction.model_validate_json(row["prediction"]) for row in rows)
    write_lines(folder.root / "predictions" / f"{digest(job.model.name)}.jsonl", predictions)
    protocol = Protocol(
        **dict(Provenance.now(job.config.prompts)),
        name=job.model.name,
        spec=job.model.spec,
        seed=job.config.seed,
        evaluation=job.config.evaluation,
    )
    write_stored(folder.root / "protocols" / f"{digest(job.model.name)}.json", protocol)


def read_protocols(folder: Location) -> list[Protocol]:
    stored = (read_stored(file, Protocol) for file in (folder / "protocols").children())
    return sorted((protocol for protocol in stored if protocol), key=lambda protocol: protocol.name)


def gather_scores(folder: RunFolder) -> list[Score]:
    """Write predictions.jsonl and scores.json for every model evaluated here, less answers to items since changed."""
    (folder.root / _PENDING).copy_to(folder.root / "items.jsonl")
    (folder.root / _PENDING).delete()
    gold = list(read_benchmark(folder.root, Traits))
    current = {
        (item.id, item.fingerprint, stem)
        for item in gold
        for stem in (None, *(digest(version.question) for version in item.stems))
    }

    def predictions() -> Iterable[Prediction]:
        stored = (each for file in (folder.root / "predictions").children() for each in read_jsonl(file, Prediction))
        return (each for each in stored if (each.id, each.fingerprint, each.stem) in current)

    write_lines(folder.root / "predictions.jsonl", predictions())
    scores = score_records(gold, predictions(), str(folder.root), Builders(None))
    (folder.root / "scores.json").write(json.dumps([score.model_dump() for score in scores], indent=2) + "\n")
    return scores
