"""Choose a sample's tokens from logits, under a grammar that llguidance enforces."""

import json
from functools import cached_property
from typing import Any, Literal

import llguidance
import llguidance.hf
import numpy as np
import torch

from epiqal.engines.base import Request
from epiqal.errors import EpiqalError

# Fixed spacing: left free, small models run into endless whitespace.
_JSON_STYLE: Any = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}


class Grammars:
    def __init__(self, tokenizer: Any, vocabulary_size: int, end_tokens: list[int]) -> None:
        self._arguments = (tokenizer, max(vocabulary_size, len(tokenizer)), end_tokens)

    @cached_property
    def _tokenizer(self) -> llguidance.LLTokenizer:
        return llguidance.hf.from_tokenizer(*self._arguments)

    def matcher(self, request: Request) -> llguidance.LLMatcher | None:
        if request.schema:
            grammar = llguidance.LLMatcher.grammar_from_json_schema(request.schema, _JSON_STYLE)
        elif request.choices:
            grammar = llguidance.grammar_from("choice", json.dumps(request.choices))
        elif request.pattern:
            grammar = llguidance.LLMatcher.grammar_from_regex(request.pattern)
        else:
            return None
        matcher = llguidance.LLMatcher(self._tokenizer, grammar, log_level=0)
        if matcher.is_error():
            raise EpiqalError(f"the reply's grammar is not valid: {matcher.get_error()}")
        return matcher


class Decoder:
    """One sample. It has its own random stream, so the rest of the batch does not move its draws."""

    def __init__(
        self,
        request: Request,
        sample: int,
        grammar: llguidance.LLMatcher | None,
        choices: dict[int, str] | None,
        end_tokens: list[int],
    ) -> None:
        self._request = request
        self._grammar = grammar
        self._choices = choices
        self._end_tokens = end_tokens
        self._random = torch.Generator().manual_seed(request.seed + sample)
        self.tokens: list[int] = []
        self.finish: Literal["stop", "length"] = "stop"

    def step(self, logits: torch.Tensor) -> list[int]:
        """The tokens for the model to read next: one drawn, then any that the grammar forces. None at the end."""
        token = self._draw(self._allowed(logits))
        if token in self._end_tokens:
            return []
        new = [token]
        if self._grammar:
            self._grammar.consume_token(token)
            new += self._grammar.compute_ff_tokens()
            self._grammar.consume_tokens(new[1:])
        self.tokens += new
        complete = self._choices is not None or (self._grammar is not None and self._grammar.is_stopped())
        if len(self.tokens) + (not complete) > self._request.max_tokens:
            del self.tokens[self._request.max_tokens :]
            self.finish = "length"
            return []
        return [] if complete else new

    def _allowed(self, logits: torch.Tensor) -> torch.Tensor:
        if self._choices:
            allowed = torch.zeros_like(logits, dtype=torch.bool)
            allowed[list(self._choices)] = True
        elif self._grammar:
            bits = np.unpackbits(np.frombuffer(self._grammar.compute_bitmask(), np.uint8), bitorder="little")
            allowed = torch.from_numpy(bits[: len(logits)].astype(bool))
        else:
            return logits
        return logits.masked_fill(~allowed, -torch.inf)

    def _draw(self, logits: torch.Tensor) -> int:
        if self._request.temperature == 0:
            return int(logits.argmax())
        weights = (logits / self._request.temperature).softmax(-1)
        if self._request.top_p < 1:
            ranked, order = weights.sort(descending=True)
            weights[order[ranked.cumsum(-1) - ranked >= self._request.top_p]] = 0
        return int(torch.multinomial(weights, 1, generator=self._random))
