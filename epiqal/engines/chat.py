"""Turn a prompt into the token ids of one user turn, the same way for every local engine."""

import re
from datetime import datetime
from typing import Any

from epiqal.engines.spec import ModelSpec
from epiqal.errors import UserError

_REPLY = "the reply"
_FIXED_DATE = datetime(2025, 1, 1)
_CLOCK = re.compile(r"""strftime_now\(\s*(["'])(.*?)\1\s*\)""")  # in templates that take no `date_string`


def common_length(first: list[int], second: list[int]) -> int:
    pairs = enumerate(zip(first, second, strict=False))
    return next((place for place, (one, other) in pairs if one != other), min(len(first), len(second)))


class ChatEncoder:
    def __init__(self, tokenizer: Any, spec: ModelSpec) -> None:
        self._tokenizer = tokenizer
        try:
            template = tokenizer.get_chat_template(spec.template_args.get("chat_template"))
        except ValueError:
            raise UserError(f"{spec.model} has no chat template; use an instruction-tuned model") from None
        template = _CLOCK.sub(lambda call: repr(_FIXED_DATE.strftime(call[2])), template)
        self._arguments = spec.template_args | {"chat_template": template}
        self._control_tokens = [
            token.content
            for token in tokenizer.added_tokens_decoder.values()
            if token.special and len(token.content) > 1
        ]

    def encode(self, prompt: str) -> list[int]:
        # An article that spells out a control token must not end the turn, so the token is broken by a word joiner.
        for token in self._control_tokens:
            if token in prompt:
                prompt = prompt.replace(token, f"{token[0]}\u2060{token[1:]}")
        text = self._tokenizer.apply_chat_template(
            [{"role": "user", "content": prompt}], tokenize=False, add_generation_prompt=True, **self._arguments
        )
        token_ids: list[int] = self._tokenizer.encode(text, add_special_tokens=False, verbose=False)
        return token_ids

    def end_of_turn(self) -> int:
        """The token with which the template closes a reply. It is not always the tokenizer's end of text."""
        turns = [{"role": "user", "content": "?"}, {"role": "assistant", "content": _REPLY}]
        closing = self._tokenizer.apply_chat_template(turns, tokenize=False, **self._arguments).rpartition(_REPLY)[2]
        token_ids = self._tokenizer.encode(closing, add_special_tokens=False)
        ends = (token for token in token_ids if token in self._tokenizer.added_tokens_decoder)
        return int(next(ends, self._tokenizer.eos_token_id))

    def single_tokens(self, choices: tuple[str, ...] | None) -> dict[int, str] | None:
        """The choices by token id, if each is one token: then a reply takes one step and needs no grammar."""
        encoded = [self._tokenizer.encode(choice, add_special_tokens=False) for choice in choices or ()]
        if not choices or any(len(token_ids) != 1 for token_ids in encoded):
            return None
        return {token_ids[0]: choice for token_ids, choice in zip(encoded, choices, strict=True)}
