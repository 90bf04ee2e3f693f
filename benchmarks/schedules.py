"""The two sides of the cost comparison: the config that we build with, and the paper's schedule of calls.

The paper's code runs each stage over all the articles before the next, with the stage's own text in front of the
article. That text is 450 to 3,500 tokens; the least is used for all, which favours it. The reply sizes are the mean
sizes of its authors' stored replies.
"""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from benchmarks.engines import PREAMBLE
from benchmarks.released import ENTITIES, SEPARATOR, item_for
from epiqal.article import Article
from epiqal.config import DATA, load_config
from epiqal.corpus import read_file
from epiqal.engines.base import Request
from epiqal.errors import UserError
from epiqal.settings import Config
from epiqal.subsets import SUBSETS

FRONT_TOKENS = 450
# By subset: the calls that write an item, and the tokens of one such call, of one check and of one pool answer.
WRITING_CALLS = {"A": 5, "B": 5, "C": 3}
WRITING_TOKENS = {"A": 1500 // 5, "B": 3900 // 5, "C": 2500 // 3}
CHECK_TOKENS = {"A": 10_200 // 24, "B": 11_400 // 24, "C": 12_300 // 24}
POOL_TOKENS = {"B": 44_500 // 36, "C": 49_800 // 36}
REWRITE_TOKENS = 1400 // 6  # two calls a round, with no document
Load = list[list[Request]]  # the stages that one load of a model serves


def research_articles(data: Path) -> list[Article]:
    found = {}
    for row in map(json.loads, (data / "articles/expected.jsonl").read_text().splitlines()):
        file = data / "articles" / row["file"]
        if row["kind"] == "research" and file.suffix != ".pdf":
            with suppress(UserError):
                found |= {article.id: article for article in read_file(file)}
    return list(found.values())


def papers_loads(config: Config, articles: Sequence[Article], released: str) -> Iterator[Load]:
    for subset in config.subsets:
        usable = [article for article in articles if article.withheld or subset != "C"]

        def stage(name: str, tokens: int, *, shown: str, n: int = 1, subset=subset, usable=usable) -> list[Request]:
            front = f"{subset} {name}:{' the' * FRONT_TOKENS}\n\n"
            return [Request(front + _rest(released, subset, each, shown), tokens, 1, n=n) for each in usable]

        yield [stage(f"write {n}", WRITING_TOKENS[subset], shown="article") for n in range(WRITING_CALLS[subset])]
        for role in ("correct", "distractors"):
            for _ in config.checking.models:
                yield [stage(f"check {role}", CHECK_TOKENS[subset], shown=role, n=config.checking.votes)]
        for number in range(config.difficulty.rounds + 1 if subset in POOL_TOKENS else 0):
            if number:
                yield [stage(name, REWRITE_TOKENS, shown="stem") for name in ("entity", "rewrite")]
            for _ in config.difficulty.models:
                yield [stage("pool", POOL_TOKENS[subset], shown="options")]


def _rest(released: str, subset: str, article: Article, shown: str) -> str:
    item = item_for(released, subset, article.text)
    document = {"article": article.text, "stem": ""}.get(shown, SUBSETS[subset].document(article))
    lines = {
        "correct": [line for each in item.candidates[:1] for line in (each.text, *each.quotes)],
        "distractors": [line for each in item.candidates[1:] for line in (each.text, *each.quotes)],
        "options": [each.text for each in item.candidates],
    }.get(shown, [])
    return PREAMBLE + document + SEPARATOR + "\n".join([item.question, *lines])


def our_config(folder: Path, *changes: str) -> Config:
    """The `paper` panel under our default checks. Every item has one correct option, as nearly all released ones do."""
    glossary = folder / "glossary.csv"
    glossary.write_text("term,definition\n" + "".join(f"{name},An illness of wet places.\n" for name in ENTITIES))
    usual = [
        "checking.check=both",
        "options.answer_mix={none: 0, one: 1, several: 0}",
        f"difficulty.glossaries={glossary}",
        f"knowledge={{graphs: [{DATA / 'demo-graph.csv'}], mention_model: null, encoder: null}}",
    ]
    return load_config("paper", [*usual, *changes])


def replay_of(config: Config, name: str, released: str, blind_errors: float = 0) -> dict:
    """Each of our checkers and pool models takes the part of a released one."""
    checkers, pool = config.checking.models, config.difficulty.models
    return {
        "folder": released,
        "checker": checkers.index(name) if name in checkers else 0,
        "pool": pool.index(name) * 4 // len(pool) if name in pool else 0,
        "blind_errors": blind_errors,
    }
