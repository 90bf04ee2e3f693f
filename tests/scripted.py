"""A scripted model, and articles of made-up words for it to read.

A statement is true if its first word starts with a letter from a to m, so a checker needs no access to the labels.
"""

import json
import os
import re
from functools import lru_cache
from pathlib import Path

from epiqal.article import Article
from epiqal.engines.base import Reply, Sample
from epiqal.hashing import random_of
from epiqal.subsets import SUBSETS

DISCUSSION_MARKER = "zzwithheldzz"
_CALLS = {
    "topic": "Which of these topics",
    "write_A": "can retrieve facts",
    "write_B": "tests inference",
    "write_C": "reach the authors' conclusions",
    "blind": "Proposed answer:|student's answers:",
    "labelled": "This option was labelled",
    "stem": "Rewritten question:",
    "summary": "Summarise these facts",
    "entities": "an encyclopaedia would define",
    "describe": "Turn a definition",
    "answer": "choose every correct option",
}


def made_up(random, count, *, true=None):
    words = ["".join(random.choices("bcdfgklmnprtvz", k=random.randint(5, 8))) for _ in range(count)]
    if true is not None:
        words[0] = random.choice("bcdfg" if true else "nprtv") + words[0]
    return " ".join(words)


def is_true(statement):
    return statement[0].lower() <= "m"


def article(number, *, sentences=30):
    random = random_of("article", number)
    body = [made_up(random, 18, true=place % 2 == 0).capitalize() + "." for place in range(sentences)]
    masked = f"## Results\n\nThis study of marsh fever is number {number}.\n\n" + "\n\n".join(
        " ".join(body[start : start + 5]) for start in range(0, sentences, 5)
    )
    discussion = f"## Discussion\n\n{made_up(random, 18).capitalize()} {DISCUSSION_MARKER}."
    return Article(id=f"study-{number:04}", text=f"{masked}\n\n{discussion}", masked_text=masked)


def as_ingested(count):
    return [article(number).model_copy(update={"source_format": "jsonl"}) for number in range(count)]


def write_articles(file, numbers):
    file.write_text("".join(article(number).model_dump_json() + "\n" for number in numbers))
    return file


def kind_of(prompt):
    instruction = prompt[max(prompt.rfind("\n\n---\n\n"), 0) :]
    return next(kind for kind, phrases in _CALLS.items() for phrase in phrases.split("|") if phrase in instruction)


@lru_cache(1)
def reply_to(prompt):
    """What a capable model would say."""
    document, _, instruction = prompt.rpartition("\n\n---\n\n")
    kind = kind_of(prompt)
    if kind.startswith("write"):
        return json.dumps(_item(SUBSETS[kind[-1]], document, instruction))
    if kind == "blind":
        return "Yes" if is_true(re.search(r"(?:Proposed answer|student's answers): \"?(.*)", instruction)[1]) else "No"
    if kind == "labelled":
        label = "correct" if is_true(re.search(r"Option: (.*)", instruction)[1]) else "wrong"
        return json.dumps({"reason": "So the evidence says.", "label": label})
    if kind == "answer":
        letters = [letter for letter, text in re.findall(r"^([A-Z])\. (.*)", instruction, re.M) if is_true(text)]
        return (
            "Reasoning: each in turn.\n" if "Reasoning:" in instruction else ""
        ) + f"Answer: {', '.join(letters) or 'None'}"
    if kind == "summary":
        return " ".join(re.findall(r"^- (.*)", instruction, re.M)) + "."
    if kind == "describe":
        return f"Description: a {made_up(random_of(instruction), 2)} condition."
    return {"topic": "B", "stem": "Yes", "entities": '{"entities": ["marsh fever"]}'}[kind]


def _item(subset, document, instruction):
    """It ignores what it is told about length: the first correct option is the longest of all half of the time."""
    random = random_of(document, instruction)
    body, _, discussion = document.partition("## Discussion\n\n")
    sentences = re.findall(r"[A-Z][a-z]+(?: [a-z]+){17}\.", body)
    random.shuffle(sentences)
    correct = int(re.search(r"(\d+) correct option", instruction)[1])
    distractors = int(re.search(r"(\d+) distractors", instruction)[1])

    def option(true, length):
        sentence = sentences.pop(next(place for place, text in enumerate(sentences) if is_true(text) == true))
        text = " ".join(sentence.split()[:length]) if subset.stated else made_up(random, length, true=true)
        return {"text": text, "evidence": [sentence, *sentences[:1] * subset.inferred], "source": discussion[:60]}

    lengths = [random.randint(2, 12) for _ in range(correct + distractors)]
    lengths[0] = 17 if random.random() < 0.5 else lengths[0]
    return {
        "principle": "Exposure comes before disease.",
        "question": f"In this study of marsh fever, what about {made_up(random, 6)}?",
        "correct": [option(True, length) for length in lengths[:correct]],
        "distractors": [option(False, length) | {"kind": random.choice(subset.kinds)} for length in lengths[correct:]],
    }


class Engine:
    """`engine_args`: `log`, a file that gets a line per load and request; `says`, fixed replies by kind of call.

    A list of replies is dealt out by sample number. `script` may be replaced by a test that runs in one process.
    """

    script = staticmethod(lambda model, request, sample: None)

    def __init__(self, spec):
        self.spec = spec
        self.queue = []
        gpus = os.environ.get("CUDA_VISIBLE_DEVICES")
        self.record(kind="load", pid=os.getpid(), running=self.earlier_processes(), gpus=gpus)

    def earlier_processes(self):
        import psutil

        pids = [line["pid"] for line in read_log(self.spec.engine_args.get("log")) if line["kind"] == "load"]
        return [pid for pid in pids if psutil.pid_exists(pid) and psutil.Process(pid).status() != "zombie"]

    def record(self, **line):
        if log := self.spec.engine_args.get("log"):
            with Path(log).open("a") as file:
                file.write(json.dumps({"model": self.spec.model, **line}) + "\n")

    def submit(self, ticket, request):
        self.queue.append((ticket, request))

    def collect(self):
        queue, self.queue = self.queue, []
        return [(ticket, self.reply(request)) for ticket, request in queue]

    def reply(self, request):
        kind = kind_of(request.prompt)
        self.record(kind=kind, prompt=request.prompt, n=request.n)
        samples, fixed = [], self.spec.engine_args.get("says", {}).get(kind)
        for number in range(request.n):
            said = self.script(self.spec.model, request, number) or fixed
            if isinstance(said, Reply):
                return said
            said = said[number % len(said)] if isinstance(said, list) else said or reply_to(request.prompt)
            samples.append(said if isinstance(said, Sample) else Sample(text=said))
        return Reply(samples=samples, prompt_tokens=len(request.prompt) // 4, generated_tokens=request.n)

    def close(self):
        pass


class DyingEngine(Engine):
    """Exits on its third batch: once if `engine_args.tombstone` names a file to leave, else every time it starts."""

    batches = 0

    def collect(self):
        self.batches += 1
        tombstone = self.spec.engine_args.get("tombstone")
        if not tombstone:
            os._exit(1)
        if self.batches == 3 and not Path(tombstone).exists():
            Path(tombstone).touch()
            os._exit(1)
        return super().collect()


def read_log(file):
    return [json.loads(line) for line in Path(file).read_text().splitlines()] if file and Path(file).exists() else []
