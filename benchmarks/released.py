"""The EpiQAL authors' released items, dealt out to other articles, and what a model would say of them."""

import json
import re
from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from epiqal.evidence import sentence_spans
from epiqal.hashing import random_of
from epiqal.subsets import SUBSETS
from tests.scripted import kind_of

SEPARATOR = "\n\n---\n\n"
# Three names that the glossary defines are added to each stem, so that all three rounds of refinement run.
ENTITIES = ("marsh fever", "fen pox", "reed cough")
_POOL = ("gpt-5-mini", "deepseek-reasoner", "Qwen3-32B", "Phi-4-mini-instruct")  # strongest first


@dataclass(frozen=True)
class Candidate:
    text: str
    correct: bool
    quotes: list[str]
    keeps: list[bool]  # nine released votes, three of each checker


@dataclass(frozen=True)
class ReleasedItem:
    question: str
    candidates: list[Candidate]  # one correct option, then up to four distractors
    pool_was_right: list[list[bool]]  # by round, then by model


def _rows(file: Path) -> list[dict]:
    return [json.loads(line) for line in file.read_text("utf-8").split("\n") if line] if file.exists() else []


def _keeps(row: dict) -> list[bool]:
    if by_checker := row.get("votes"):
        return [bool(keep) for keeps in by_checker.values() for keep in keeps]
    return random_of(row).sample([True] * row["yes"] + [False] * (9 - row["yes"]), 9)


@cache
def released_items(folder: str, subset: str) -> list[ReleasedItem]:
    votes = {(row["id"], row["role"], row["n"]): row for row in _rows(Path(folder, f"votes/{subset}.jsonl"))}
    pools = defaultdict(list)
    for row in _rows(Path(folder, f"difficulty/{subset}.jsonl")):
        pools[row["id"]].append([row["pool"].get(model) == row["answer"] for model in _POOL])
    items = []
    for row in _rows(Path(folder, f"items/with_docs_{subset}.jsonl")):
        candidates = [
            Candidate(" ".join(each["text"].split()), role == "correct", each["evidence"], _keeps(voted))
            for role, most in (("correct", 1), ("distractor", 4))
            for number, each in enumerate([each for each in row["candidates"] if each["role"] == role][:most])
            if (voted := votes.get((row["id"], role, number)))
        ]
        if row["kept"] and len(candidates) > 1 and candidates[0].correct:
            items.append(ReleasedItem(row.get("original_question") or row["question"], candidates, pools[row["id"]]))
    return items


def item_for(folder: str, subset: str, document: str) -> ReleasedItem:
    """By the article's opening, which its two documents share."""
    return random_of(document[:300], subset).choice(released_items(folder, subset))


@dataclass(frozen=True)
class Replay:
    """One model of the panel. `blind_errors` is the share of blind votes that go wrong beyond the released ones."""

    folder: str
    checker: int = 0
    pool: int = 0
    blind_errors: float = 0

    def reply(self, prompt: str, sample: int) -> str:
        before, _, instruction = prompt.rpartition(SEPARATOR)
        document, kind = before.partition("\n\n")[2], kind_of(prompt)
        if kind.startswith("write"):
            return self._write(kind[-1], document)
        items = [item_for(self.folder, subset, document) for subset in SUBSETS]
        shown = [(item, each) for item in items for each in item.candidates if _shows(instruction, each.text)]
        if kind == "blind":
            option = shown[0][1]
            agrees = option.keeps[self.checker % 3 * 3 + sample]
            agrees &= random_of(option.text, self.checker, sample).random() >= self.blind_errors
            return "Yes" if agrees == option.correct else "No"
        if kind == "labelled":
            option = shown[0][1]
            keeps = sorted(option.keeps[self.checker % 3 * 3 :][:3])[sample]  # the drops all come to a second look
            label = "correct" if keeps == option.correct else "wrong"
            return json.dumps({"reason": " ".join([*option.quotes, option.text])[:300], "label": label})
        if kind == "answer":
            rounds = shown[0][0].pool_was_right
            right = rounds[sum(name not in instruction for name in ENTITIES)][self.pool] if rounds else True
            chosen = next(each for _, each in shown if each.correct == right)
            return f"Answer: {re.search(rf'(?m)^([A-Z])[.] {re.escape(chosen.text)}$', instruction)[1]}"
        if kind == "describe":
            return "Description: an illness that people catch after they have lived for years beside standing water."
        if kind == "summary":
            return " ".join(re.findall(r"^- (.*)", instruction, re.M))[:600] + "."
        return {"topic": "B", "stem": "Yes"}[kind]

    def _write(self, subset: str, document: str) -> str:
        """The evidence is as many of this article's sentences as the released option had quotes."""
        item, random = item_for(self.folder, subset, document), random_of(document[:300])
        sentences = [document[span.start : span.end] for span in sentence_spans(document[: len(document) // 2])]
        sentences = [sentence for sentence in sentences if 60 < len(sentence) < 400]

        def option(candidate: Candidate) -> dict:
            evidence = random.sample(sentences, min(max(len(candidate.quotes), 1), 3 if candidate.correct else 2))
            kind = {} if candidate.correct else {"kind": SUBSETS[subset].kinds[0]}
            source = {"source": random.choice(sentences)} if candidate.correct and subset == "C" else {}
            return kind | source | {"evidence": evidence, "text": candidate.text}

        correct, *distractors = map(option, item.candidates)
        principle = {"principle": random.choice(sentences)} if subset == "B" else {}
        question = item.question if subset == "A" else f"{item.question.rstrip('?')}, for {', '.join(ENTITIES)}?"
        return json.dumps(principle | {"question": question, "correct": [correct], "distractors": distractors})


def _shows(instruction: str, option: str) -> bool:
    return (
        re.search(rf'(?m)^(?:[A-Z]\.|Option:|Proposed answer:|One of .*?:) "?{re.escape(option)}"?$', instruction)
        is not None
    )
