"""vLLM, in this process."""

import math
import os
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any

from epiqal.engines.base import TOP_LOGPROBS, Reply, Request, Sample
from epiqal.engines.chat import ChatEncoder
from epiqal.engines.choices import draw
from epiqal.engines.spec import ModelSpec
from epiqal.errors import import_extra

_ENVIRONMENT = {
    "VLLM_NO_USAGE_STATS": "1",
    "DO_NOT_TRACK": "1",
    "VLLM_ENABLE_V1_MULTIPROCESSING": "0",  # the engine's memory then goes when this process does
}
# A replica never spans machines, and vLLM otherwise finds its address with a socket toward a public one.
_ONE_MACHINE = {"VLLM_HOST_IP": "127.0.0.1", "VLLM_LOOPBACK_IP": "127.0.0.1"}
_LORA_RANKS = (8, 16, 32, 64, 128, 256, 320, 512)  # the limits that vLLM takes


@dataclass
class _Running:
    request: Request
    prompt_tokens: int
    choices: dict[int, str] | None
    outputs: dict[int, Any] = field(default_factory=dict)

    @property
    def sequences(self) -> int:
        """One-token choices are all drawn here, from the log-probabilities of one sequence."""
        return 1 if self.choices else self.request.n


class VllmEngine:
    def __init__(self, spec: ModelSpec) -> None:
        os.environ.update(_ENVIRONMENT)
        for name, value in _ONE_MACHINE.items():
            os.environ.setdefault(name, value)
        self._vllm = import_extra("vllm", "vllm")
        self._held = ExitStack()
        self._adapter, rank = None, 0
        if spec.adapter:
            from vllm.lora.request import LoRARequest

            from epiqal.engines.adapters import checked_adapter

            folder, rank = self._held.enter_context(checked_adapter(spec))
            self._adapter = LoRARequest("adapter", 1, folder)
        llm = self._vllm.LLM(**engine_arguments(spec, rank))
        self._engine = llm.llm_engine
        self._encoder = ChatEncoder(llm.get_tokenizer(), spec)
        self._context_tokens: int = self._engine.model_config.max_model_len
        cache = self._engine.vllm_config.cache_config
        self.cache_tokens: float = (cache.num_gpu_blocks or math.inf) * cache.block_size
        self._running: dict[int, _Running] = {}
        self._finished: list[tuple[int, Reply]] = []

    def submit(self, ticket: int, request: Request) -> None:
        token_ids = self._encoder.encode(request.prompt)
        if len(token_ids) + request.max_tokens > self._context_tokens:
            self._finished.append((ticket, Reply.too_long(len(token_ids), request, self._context_tokens)))
            return
        running = _Running(request, len(token_ids), self._encoder.single_tokens(request.choices))
        self._running[ticket] = running
        # With its own `n`, vLLM reports the cache hits of one sample only. Apart, the samples still share the prefix.
        for sample in range(running.sequences):
            self._engine.add_request(
                f"{ticket}/{sample}",
                {"prompt_token_ids": token_ids},
                self._sampling(running, sample),
                lora_request=self._adapter,
            )

    def _sampling(self, running: _Running, sample: int) -> Any:
        from vllm.sampling_params import RequestOutputKind, StructuredOutputsParams

        request = running.request
        if running.choices:
            return self._vllm.SamplingParams(
                max_tokens=1,
                temperature=0,
                logprob_token_ids=list(running.choices),
                output_kind=RequestOutputKind.FINAL_ONLY,
            )
        constraint: dict[str, Any] = {}
        if request.choices:
            constraint = {"structured_outputs": StructuredOutputsParams(choice=list(request.choices))}
        elif request.schema or request.pattern:
            constraint = {"structured_outputs": StructuredOutputsParams(json=request.schema, regex=request.pattern)}
        return self._vllm.SamplingParams(
            max_tokens=request.max_tokens,
            logprobs=TOP_LOGPROBS if request.logprobs else None,
            temperature=request.temperature,
            top_p=request.top_p,
            seed=request.seed + sample,
            output_kind=RequestOutputKind.FINAL_ONLY,
            **constraint,
        )

    def collect(self) -> list[tuple[int, Reply]]:
        while not self._finished:
            for output in self._engine.step():
                if not output.finished:
                    continue
                ticket, sample = map(int, output.request_id.split("/"))
                running = self._running[ticket]
                running.outputs[sample] = output
                if len(running.outputs) == running.sequences:
                    self._finished.append((ticket, _reply(self._running.pop(ticket))))
        finished, self._finished = self._finished, []
        return finished

    def close(self) -> None:
        self._engine.engine_core.shutdown()
        self._held.close()


def engine_arguments(spec: ModelSpec, lora_rank: int = 0) -> dict[str, Any]:
    arguments: dict[str, Any] = {
        "model": spec.model,
        "revision": spec.revision,
        "tokenizer_revision": spec.revision,
        "tokenizer_mode": "hf",  # so that every family goes through its chat template and the pinned arguments
        "dtype": spec.dtype,
        "quantization": spec.quantization,
        "max_model_len": spec.context_tokens,
        "tensor_parallel_size": max(spec.gpu_count, 1),
        "enable_prefix_caching": True,
        "generation_config": "vllm",  # not the model's own sampling defaults
    }
    if not spec.gpu_count:
        arguments["enable_chunked_prefill"] = False  # on a CPU, vLLM crashes when it splits a seeded request's prompt
    if spec.gpu_count > 1:
        arguments["distributed_executor_backend"] = "mp"  # on the GPUs that Ray gave this actor
    if spec.adapter:
        arguments |= {"enable_lora": True, "max_lora_rank": next((n for n in _LORA_RANKS if n >= lora_rank), lora_rank)}
    return arguments | spec.engine_args


def _reply(running: _Running) -> Reply:
    outputs = [running.outputs[sample] for sample in range(running.sequences)]
    completions = [output.outputs[0] for output in outputs]
    if any(completion.finish_reason not in ("stop", "length") for completion in completions):
        return Reply(failure="failed", detail=f"vLLM ended the request: {completions[0].finish_reason}")
    if running.choices:
        samples = _chosen(running.request, running.choices, completions[0].logprobs[0])
    else:
        samples = [Sample(text=each.text, finish=each.finish_reason, logprobs=_top(each)) for each in completions]
    # The prompt counts once, and what any of the samples had to compute counts as not cached.
    computed = sum(running.prompt_tokens - (output.num_cached_tokens or 0) for output in outputs)
    prompt_tokens = max(running.prompt_tokens, computed)
    return Reply(
        samples=samples,
        prompt_tokens=prompt_tokens,
        cached_tokens=prompt_tokens - computed,
        generated_tokens=len(samples) if running.choices else sum(len(each.token_ids) for each in completions),
    )


def _chosen(request: Request, choices: dict[int, str], entries: dict[int, Any]) -> list[Sample]:
    logprobs = {choice: entries[token].logprob for token, choice in choices.items()}
    return [Sample(text=text, logprobs=logprobs if request.logprobs else None) for text in draw(request, logprobs)]


def _top(completion: Any) -> dict[str, float] | None:
    if not completion.logprobs:
        return None
    return {entry.decoded_token: entry.logprob for entry in reversed(completion.logprobs[0].values())}
