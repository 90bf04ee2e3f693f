"""Replay the data that the EpiQAL authors released through this project's rules. No model runs.

    python -m benchmarks.replays RELEASED GRAPH...

RELEASED holds votes/, difficulty/, items/ and ratings.jsonl; each GRAPH is a file for `knowledge.graphs`.
"""

import argparse
import json
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any

from epiqal.difficulty import DifficultyRule
from epiqal.knowledge.graphs import compile_sources
from epiqal.knowledge.linking import Linker
from epiqal.knowledge.mentions import abbreviations
from epiqal.records import PoolAnswer, Stem, Vote
from epiqal.review.agreement import ordinal_alpha
from epiqal.settings import Knowledge
from epiqal.storage import Location
from epiqal.votes import VoteRule

STRONGEST_FIRST = ("gpt-5-mini", "deepseek-reasoner", "Qwen3-32B", "Phi-4-mini-instruct")


def rows(*files: Path) -> Iterator[dict[str, Any]]:
    for file in files:
        yield from (json.loads(line) | {"file": file.stem} for line in file.read_text().splitlines())


def votes_saved(released: Path) -> None:
    voted = [row["votes"] for row in rows(*(released / "votes").glob("*.jsonl")) if row.get("votes")]
    rule, cast = VoteRule(9, Fraction(1, 2), Fraction(3, 5)), 0
    for by_checker in voted:
        votes: list[Vote] = []
        for model, keeps in by_checker.items():
            if rule.band(votes) == "incomplete":
                votes += [Vote(model=model, keep=bool(keep)) for keep in keeps]
        cast += len(votes)
    print(f"votes saved on {len(voted)} options: {1 - cast / (9 * len(voted)):.1%}")


def pool_answers_saved(released: Path, threshold: str) -> None:
    rule = DifficultyRule(4, Fraction(7, 10), Fraction(threshold))
    items: dict[str, dict[str, list[dict[str, Any]]]] = defaultdict(lambda: defaultdict(list))
    for row in rows(*sorted((released / "difficulty").glob("*.jsonl"))):
        items[row["file"]][row["id"]].append(row)
    for subset, by_id in items.items():
        asked = hard_at_first = hard_at_last = 0
        for rounds in by_id.values():
            gold, versions = rounds[0]["answer"], [Stem(round=row["round"], text="") for row in rounds]
            for model in STRONGEST_FIRST:
                for version in rule.contenders(gold, versions):
                    answer = rounds[version.round]["pool"].get(model)
                    status = "too_long" if answer is None else "answered"  # the release leaves these out of the mean
                    version.pool.append(PoolAnswer(model=model, status=status, answer=answer))
                    asked += 1
            hard = [bool(rule.is_hard(gold, version.pool)) for version in versions]
            hard_at_first, hard_at_last = hard_at_first + hard[0], hard_at_last + any(hard)
        count, planned = len(by_id), 4 * sum(map(len, by_id.values()))
        print(
            f"threshold {threshold}, {subset}: {1 - asked / planned:.1%} of pool answers saved; "
            f"hard as written {hard_at_first / count:.1%}, in some round {hard_at_last / count:.1%}"
        )


def mentions_linked(released: Path, graphs: list[str], encoder: str | None) -> None:
    items = list(rows(released / "items/with_docs_B.jsonl"))
    with tempfile.TemporaryDirectory() as scratch:
        store = Location.of(scratch)
        settings = Knowledge(mention_model=None, encoder=encoder, pooling="mean")
        linker = Linker(settings, compile_sources(graphs, store), store)
        linked = [
            [bool(linker.link(mention, defined)) for mention in item.get("disease_mentions") or []]
            for item, defined in ((item, abbreviations(item["document"])) for item in items)
        ]
    total = sum(map(len, linked))
    print(
        f"mentions linked (encoder {encoder}): {sum(map(sum, linked))} of {total}; "
        f"articles with a link: {sum(map(any, linked))} of {sum(map(bool, linked))}"
    )


def raters_agreement(released: Path) -> None:
    units: dict[str, dict[tuple[str, str], list[int]]] = defaultdict(lambda: defaultdict(list))
    for row in rows(released / "ratings.jsonl"):
        for criterion in ("Answer Correctness", "Question Clarity", "Distractor Quality"):
            if grade := row["ratings"].get(criterion):
                units[criterion][row["subset"], row["id"]].append(grade)
    for criterion, by_item in units.items():
        print(f"alpha of {criterion}, {len(by_item)} items: {ordinal_alpha(by_item.values()):.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("released", type=Path)
    parser.add_argument("graphs", nargs="+")
    parser.add_argument("--encoder", help="also link with this mean-pooled encoder")
    arguments = parser.parse_args()
    votes_saved(arguments.released)
    for threshold in ("0.9", "0.25"):
        pool_answers_saved(arguments.released, threshold)
    for encoder in dict.fromkeys([None, arguments.encoder]):
        mentions_linked(arguments.released, arguments.graphs, encoder)
    raters_agreement(arguments.released)


if __name__ == "__main__":
    main()
