"""Hugging Face transformers in this process: the engine for a machine with no GPU."""

import gc
from dataclasses import dataclass, field
from typing import Any

import torch
import transformers

from epiqal.engines.base import TOP_LOGPROBS, Reply, Request, Sample
from epiqal.engines.chat import ChatEncoder, common_length
from epiqal.engines.cpu_kernels import pack_linear_layers, quantise_linear_layers
from epiqal.engines.decoding import Decoder, Grammars
from epiqal.engines.kv_cache import SeparateCaches, SharedCache, can_share
from epiqal.engines.spec import ModelSpec
from epiqal.errors import UserError

_BATCH_SEQUENCES = 16
_BATCH_TOKENS = 4096  # beyond the shared prefix
# Architectures that only call their linear layers; others read the weights too, and so cannot have them packed.
_PLAIN_LINEAR_MODELS = {"llama", "mistral", "phi3", "qwen2", "qwen3", "smollm3"}


@dataclass
class _Job:
    ticket: int
    request: Request
    token_ids: list[int]
    reply: Reply = field(default_factory=Reply)


class TransformersEngine:
    def __init__(self, spec: ModelSpec) -> None:
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        if spec.gpu_count and not torch.cuda.is_available():
            raise UserError("`gpus` is 1, but torch finds no GPU")
        self._tokenizer: Any = transformers.AutoTokenizer.from_pretrained(spec.model, revision=spec.revision)
        self._encoder = ChatEncoder(self._tokenizer, spec)
        model = _load_model(spec)
        text_config = model.config.get_text_config()
        self._context_tokens: int = spec.context_tokens or getattr(text_config, "max_position_embeddings", 1 << 30)
        ends = model.generation_config.eos_token_id
        self._end_tokens = sorted(
            {*(ends if isinstance(ends, list) else [ends]), self._tokenizer.eos_token_id} - {None}
        )
        self._grammars = Grammars(self._tokenizer, text_config.vocab_size, self._end_tokens)
        self._cache = SharedCache(model.eval()) if can_share(model) else SeparateCaches(model.eval())
        self._queue: list[_Job] = []

    def submit(self, ticket: int, request: Request) -> None:
        self._queue.append(_Job(ticket, request, self._encoder.encode(request.prompt)))

    def collect(self) -> list[tuple[int, Reply]]:
        for job in self._queue:
            if len(job.token_ids) + job.request.max_tokens > self._context_tokens:
                self._queue.remove(job)
                return [(job.ticket, Reply.too_long(len(job.token_ids), job.request, self._context_tokens))]
        batch = self._next_batch()
        with torch.inference_mode():
            self._run(batch)
        return [(job.ticket, job.reply) for job in batch]

    def close(self) -> None:
        del self._cache
        gc.collect()
        torch.cuda.empty_cache()

    def _next_batch(self) -> list[_Job]:
        """The oldest request, and those that share most of its prompt."""
        first = self._queue[0]
        batch, sequences, tokens = [first], first.request.n, 0
        for job in self._queue[1:]:
            own_tokens = len(job.token_ids) - common_length(job.token_ids, first.token_ids)
            if sequences + job.request.n <= _BATCH_SEQUENCES and tokens + own_tokens <= _BATCH_TOKENS:
                batch.append(job)
                sequences += job.request.n
                tokens += own_tokens
        self._queue = [job for job in self._queue if all(job is not taken for taken in batch)]
        return batch

    def _run(self, batch: list[_Job]) -> None:
        self._cache.start_batch()
        decoders: list[tuple[_Job, Decoder, dict[str, float] | None]] = []
        active = []
        read = self._cache.read_all([job.token_ids for job in batch])
        for job, (sequence, logits, cached) in zip(batch, read, strict=True):
            job.reply.prompt_tokens, job.reply.cached_tokens = len(job.token_ids), cached
            choices = self._encoder.single_tokens(job.request.choices)
            logprobs = self._logprobs(logits, choices) if job.request.logprobs else None
            for sample in range(job.request.n):
                grammar = None if choices else self._grammars.matcher(job.request)
                decoder = Decoder(job.request, sample, grammar, choices, self._end_tokens)
                decoders.append((job, decoder, logprobs))
                if tokens := decoder.step(logits):
                    active.append((decoder, self._cache.fork(sequence), tokens))
        while active:
            all_logits = self._cache.extend([(sequence, tokens) for _, sequence, tokens in active])
            active = [
                (decoder, sequence, tokens)
                for (decoder, sequence, _), logits in zip(active, all_logits, strict=True)
                if (tokens := decoder.step(logits))
            ]
        for job, decoder, logprobs in decoders:
            text = self._tokenizer.decode(decoder.tokens, skip_special_tokens=True, clean_up_tokenization_spaces=False)
            job.reply.samples.append(Sample(text=text, finish=decoder.finish, logprobs=logprobs))
            job.reply.generated_tokens += len(decoder.tokens)

    def _logprobs(self, logits: torch.Tensor, choices: dict[int, str] | None) -> dict[str, float]:
        if choices:
            return dict(zip(choices.values(), logits.log_softmax(-1)[list(choices)].tolist(), strict=True))
        top = logits.log_softmax(-1).topk(TOP_LOGPROBS)
        pairs = zip(top.indices.tolist(), top.values.tolist(), strict=True)
        return {self._tokenizer.decode([token]): logprob for token, logprob in reversed(list(pairs))}


def _load_model(spec: ModelSpec) -> Any:
    device, dtype = "cuda" if spec.gpu_count else "cpu", _dtype(spec)
    # Weights that are about to be quantised need not be widened first.
    widen_later = dtype == "float32" and spec.quantization and not spec.adapter
    model: Any = transformers.AutoModelForCausalLM.from_pretrained(
        spec.model,
        revision=spec.revision,
        dtype="auto" if widen_later else dtype,
        device_map=device,
        **spec.engine_args,
    )
    if spec.adapter:
        model = merge_adapter(model, spec)
    if device == "cpu" and model.config.model_type in _PLAIN_LINEAR_MODELS:
        if spec.quantization:
            quantise_linear_layers(model)
        pack_linear_layers(model.float() if widen_later else model)
    elif spec.quantization:
        raise UserError(f"int8 is for models of the types {', '.join(sorted(_PLAIN_LINEAR_MODELS))}")
    return model


def _dtype(spec: ModelSpec) -> str:
    """bfloat16 is several times faster than float32 on a processor that has it, and several times slower elsewhere."""
    if spec.dtype != "auto" or spec.gpu_count:
        return spec.dtype
    return "bfloat16" if torch.cpu._is_avx512_bf16_supported() else "float32"


def merge_adapter(model: Any, spec: ModelSpec) -> Any:
    import peft

    from epiqal.engines.adapters import checked_adapter

    with checked_adapter(spec) as (folder, _):
        return peft.PeftModel.from_pretrained(model, folder).merge_and_unload()
