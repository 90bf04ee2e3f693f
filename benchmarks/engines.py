"""Engines for the benchmarks: one that counts what a prefix cache would compute, and real vLLM on replayed replies."""

from collections import Counter, OrderedDict
from dataclasses import replace
from functools import cache
from unittest import mock

from benchmarks.released import SEPARATOR, Replay
from epiqal import grounding
from epiqal.engines.base import Reply, Request, Sample
from epiqal.engines.spec import ModelSpec
from epiqal.engines.vllm_engine import VllmEngine
from epiqal.prompting import Prompts
from tests.models import CHAT

BLOCK_TOKENS = 16
PREAMBLE = Prompts.load().instruction("preamble") + "\n\n"


@cache
def tokenizer():
    from transformers import AutoTokenizer

    return AutoTokenizer.from_pretrained(CHAT)


@cache
def encode(text: str) -> tuple[int, ...]:
    return tuple(tokenizer().encode(text, add_special_tokens=False, verbose=False))


def accept_replayed_options() -> None:
    """They were written for other articles, so the code that looks for their evidence would refuse them."""
    mock.patch.object(grounding, "refusal", lambda *_: None).start()


class CountingEngine:
    """As in vLLM, only whole blocks are cached, and a request cannot use blocks that are still being computed.

    A prompt's front, document and instruction are tokenised apart. Past `blocks`, the least recently used go.
    """

    totals: Counter[str] = Counter()

    def __init__(self, spec: ModelSpec) -> None:
        arguments = dict(spec.engine_args)
        self._most_blocks = arguments.pop("blocks", None)
        if self._most_blocks:
            self.cache_tokens = self._most_blocks * BLOCK_TOKENS
        self._replay = Replay(**arguments) if arguments else None
        self._blocks: OrderedDict[int, None] = OrderedDict()
        self._longest: dict[str, int] = {}
        self._queue: list[tuple[int, Request]] = []
        self.totals["loads"] += 1

    def submit(self, ticket: int, request: Request) -> None:
        self._queue.append((ticket, request))

    def collect(self) -> list[tuple[int, Reply]]:
        queue, self._queue = self._queue, []
        self.totals["most articles in a step"] = max(
            self.totals["most articles in a step"], len({request.prompt[:400] for _, request in queue})
        )
        for chain in [self._read(request.prompt) for _, request in queue]:
            for block in reversed(chain):
                self._blocks[block] = None
                self._blocks.move_to_end(block)
            while self._most_blocks and len(self._blocks) > self._most_blocks:
                self._blocks.popitem(last=False)
        return [(ticket, self._reply(request)) for ticket, request in queue]

    def close(self) -> None:
        pass

    def say(self, request: Request, sample: int) -> str | None:
        return self._replay.reply(request.prompt, sample) if self._replay else None

    def _read(self, prompt: str) -> list[int]:
        front, _, rest = prompt.partition(PREAMBLE)
        document, _, instruction = rest.rpartition(SEPARATOR)
        opening, read = encode(f"<|im_start|>user\n{front}{PREAMBLE}"), encode(document)
        tokens = opening + read + encode(f"{SEPARATOR}{instruction}<|im_end|>\n<|im_start|>assistant\n")
        chain: list[int] = []
        for end in range(BLOCK_TOKENS, len(tokens), BLOCK_TOKENS):
            chain.append(hash((*chain[-1:], *tokens[end - BLOCK_TOKENS : end])))
        cached = BLOCK_TOKENS * next((n for n, block in enumerate(chain) if block not in self._blocks), len(chain))
        known = self._longest.get(document[:300], 0)
        self._longest[document[:300]] = max(known, len(read))
        self.totals.update(
            {
                "requests": 1,
                "floor": max(len(read) - known, 0),
                "document tokens computed": min(max(len(opening) + len(read) - cached, 0), len(read)),
                "prompt tokens computed": len(tokens) - cached,
            }
        )
        return chain

    def _reply(self, request: Request) -> Reply:
        """With nothing to say, a reply takes its whole budget. Any but a one-token choice has an end token too."""
        texts = [self.say(request, sample) for sample in range(request.n)]
        lengths = [request.max_tokens if text is None else reply_tokens(request, text) for text in texts]
        self.totals["generated tokens"] += sum(lengths)
        return Reply(samples=[Sample(text=text or "") for text in texts], generated_tokens=sum(lengths))


def reply_tokens(request: Request, text: str) -> int:
    return 1 if request.choices else len(encode(text)) + 1


class FixedLengthVllm(VllmEngine):
    """Real vLLM reads every prompt, and writes exactly as many tokens as the replayed reply has, or as its budget."""

    def __init__(self, spec: ModelSpec) -> None:
        arguments = dict(spec.engine_args)
        self._replay = Replay(**replayed) if (replayed := arguments.pop("replay", None)) else None
        self._said: dict[int, list[str]] = {}
        accept_replayed_options()
        super().__init__(spec.model_copy(update={"engine_args": arguments}))

    def submit(self, ticket: int, request: Request) -> None:
        if self._replay:
            self._said[ticket] = [self._replay.reply(request.prompt, sample) for sample in range(request.n)]
            request = replace(request, max_tokens=max(reply_tokens(request, text) for text in self._said[ticket]))
        super().submit(ticket, replace(request, schema=None, pattern=None))

    def _sampling(self, running, sample):
        sampling = super()._sampling(running, sample)
        sampling.ignore_eos = True
        return sampling

    def collect(self) -> list[tuple[int, Reply]]:
        finished = super().collect()
        for ticket, reply in finished:
            assert not reply.failure, reply.detail
            reply.samples = [Sample(text=text) for text in self._said.pop(ticket, [])] or reply.samples
        return finished
