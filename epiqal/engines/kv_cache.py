"""Let a batch of sequences share one copy of the article's keys and values."""

import copy
import inspect
from typing import Any

import torch
from transformers.cache_utils import Cache, DynamicCache, DynamicLayer

from epiqal.engines.chat import common_length

_CHUNK_TOKENS = 512
_REPEATED_TOKENS = 16  # reading this many twice costs less than another pass
_GROWTH_TOKENS = 1024


def can_share(model: Any) -> bool:
    """Sliding windows, recurrent layers and ALiBi read a token's place in the cache, which sharing scrambles."""
    plain = all(type(layer) is DynamicLayer for layer in DynamicCache(config=model.config).layers)
    return plain and model.config._attn_implementation == "sdpa" and not getattr(model.config, "alibi", False)


def _cache_argument(model: Any) -> str:
    """transformers is renaming it."""
    return "cache" if "cache" in inspect.signature(model.forward).parameters else "past_key_values"


class _Layer(DynamicLayer):
    """Writes in place. The stock layer copies the whole article at every step."""

    length = 0

    def update(
        self, key_states: torch.Tensor, value_states: torch.Tensor, *args: Any, **kwargs: Any
    ) -> tuple[torch.Tensor, torch.Tensor]:
        start, self.length = self.length, self.length + key_states.shape[-2]
        self.keys = _written(self.keys, key_states, start)
        self.values = _written(self.values, value_states, start)
        return self.keys[..., : self.length, :], self.values[..., : self.length, :]

    def get_seq_length(self) -> int:
        return self.length

    def keep(self, slots: list[int], in_place: int) -> None:
        """Keep only `slots`, of which the first `in_place` are already where they belong."""
        for states in (self.keys, self.values):
            if states is not None:
                states[..., in_place : len(slots), :] = states[..., slots[in_place:], :]
        self.length = len(slots)


def _written(store: torch.Tensor | None, states: torch.Tensor, start: int) -> torch.Tensor:
    end = start + states.shape[-2]
    if store is None or end > store.shape[-2]:
        grown = states.new_empty((*states.shape[:-2], end + _GROWTH_TOKENS, states.shape[-1]))
        if store is not None:
            grown[..., :start, :] = store[..., :start, :]
        store = grown
    store[..., start:end, :] = states
    return store


class SharedCache:
    """All sequences live in one row of the cache. A sequence is the list of slots that it may attend to.

    So a batch costs the memory of one article, and any two prompts share whatever they begin with.
    """

    def __init__(self, model: Any) -> None:
        self._model = model
        self._layers = [_Layer() for _ in DynamicCache(config=model.config).layers]
        self._cache = {_cache_argument(model): Cache(layers=list(self._layers))}
        self._prompts: list[tuple[list[int], list[int]]] = []  # token ids and their slots
        self._fresh_batch = True

    def start_batch(self) -> None:
        self._fresh_batch = True

    def read_all(self, prompts: list[list[int]]) -> list[tuple[list[int], torch.Tensor, int]]:
        """Each prompt's sequence, the logits after it, and how many of its tokens were already there.

        The short ends of prompts go through the model together, unless one would repeat much of another.
        """
        done: list[tuple[list[int], torch.Tensor, int]] = []
        while len(done) < len(prompts):
            group: list[tuple[list[int], list[int], int]] = []
            room = 0 if self._fresh_batch else _CHUNK_TOKENS
            for token_ids in prompts[len(done) :]:
                sequence = self._known_start(token_ids)
                room -= len(token_ids) - len(sequence)
                overlap = max((common_length(other, token_ids) for other, _, _ in group), default=0)
                if room < 0 or overlap > len(sequence) + _REPEATED_TOKENS:
                    break
                group.append((token_ids, sequence, len(sequence)))
            if not group:
                done.append(self._read(prompts[len(done)]))
                continue
            all_logits = self.extend([(sequence, token_ids[cached:]) for token_ids, sequence, cached in group])
            for (token_ids, sequence, cached), logits in zip(group, all_logits, strict=True):
                self._prompts.append((token_ids, sequence))
                done.append((sequence, logits, cached))
        return done

    def _known_start(self, token_ids: list[int]) -> list[int]:
        shared = (slots[: common_length(known, token_ids[:-1])] for known, slots in self._prompts)
        return max(shared, key=len, default=[])

    def _read(self, token_ids: list[int]) -> tuple[list[int], torch.Tensor, int]:
        sequence = self._known_start(token_ids)
        cached = len(sequence)
        if self._fresh_batch:
            sequence = self._keep_longest(token_ids, sequence)
        for start in range(cached, len(token_ids), _CHUNK_TOKENS):
            (logits,) = self.extend([(sequence, token_ids[start : start + _CHUNK_TOKENS])])
        self._prompts.append((token_ids, sequence))
        return sequence, logits, cached

    def _keep_longest(self, token_ids: list[int], shared: list[int]) -> list[int]:
        """Free all but what this prompt shares and, if it is the same article, that article's longest prompt.

        The longest stays so that a C request does not evict the Discussion that the next A request needs.
        """
        self._fresh_batch = False
        longest, slots = max(self._prompts, key=lambda prompt: len(prompt[0]), default=([], []))
        if len(longest) <= len(token_ids) or common_length(longest, token_ids) < len(token_ids) // 2:
            longest, slots = [], []
        kept = sorted({*slots, *shared})
        for layer in self._layers:
            layer.keep(kept, common_length(kept, list(range(len(kept)))))
        moved = {slot: place for place, slot in enumerate(kept)}
        self._prompts = [(longest, [moved[slot] for slot in slots])]
        return [moved[slot] for slot in shared]

    def fork(self, sequence: list[int]) -> list[int]:
        return list(sequence)

    def extend(self, steps: list[tuple[list[int], list[int]]]) -> torch.Tensor:
        """Append tokens to each sequence in one forward pass, and give the logits after each."""
        used = self._layers[0].length
        count = sum(len(tokens) for _, tokens in steps)
        visible = torch.zeros(count, used + count, dtype=torch.bool)
        token_ids: list[int] = []
        positions: list[int] = []
        last_rows = []
        for sequence, tokens in steps:
            first, end = len(token_ids), len(token_ids) + len(tokens)
            visible[first:end, torch.tensor(sequence, dtype=torch.long)] = True
            visible[first:end, used + first : used + end] = torch.ones(len(tokens), len(tokens)).tril().bool()
            token_ids += tokens
            positions += range(len(sequence), len(sequence) + len(tokens))
            sequence.extend(range(used + first, used + end))
            last_rows.append(end - 1)
        device = self._model.device
        mask = torch.zeros(visible.shape, dtype=self._model.dtype).masked_fill(~visible, -torch.inf)
        output = self._model(
            input_ids=torch.tensor([token_ids], device=device),
            position_ids=torch.tensor([positions], device=device),
            attention_mask=mask[None, None].to(device),
            use_cache=True,
            logits_to_keep=torch.tensor(last_rows, device=device),
            **self._cache,
        )
        logits: torch.Tensor = output.logits[0].float().cpu()
        return logits


class SeparateCaches:
    """For the architectures that cannot share: right, but every prompt is read whole."""

    def __init__(self, model: Any) -> None:
        self._model = model

    def start_batch(self) -> None:
        pass

    def read_all(self, prompts: list[list[int]]) -> list[tuple[Any, torch.Tensor, int]]:
        sequences = [{_cache_argument(self._model): DynamicCache(config=self._model.config)} for _ in prompts]
        all_logits = self.extend(list(zip(sequences, prompts, strict=True)))
        return [(sequence, logits, 0) for sequence, logits in zip(sequences, all_logits, strict=True)]

    def fork(self, sequence: Any) -> Any:
        return copy.deepcopy(sequence)

    def extend(self, steps: list[tuple[Any, list[int]]]) -> torch.Tensor:
        logits = []
        for sequence, tokens in steps:
            token_ids = torch.tensor([tokens], device=self._model.device)
            output = self._model(input_ids=token_ids, use_cache=True, logits_to_keep=1, **sequence)
            logits.append(output.logits[0, -1].float().cpu())
        return torch.stack(logits)
