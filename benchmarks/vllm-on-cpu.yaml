# The cpu config's build on the vllm engine, for a build of vLLM that runs on a CPU.
extends: cpu
models:
  small:
    model: HuggingFaceTB/SmolLM2-360M-Instruct
    engine: vllm
    gpus: 0
    dtype: float32
    context_tokens: 4096
    reply_tokens: {reason: 64}
    engine_args: {enforce_eager: true, kv_cache_memory_bytes: 2147483648}
max_document_tokens: 2000
subsets: [A]
generation: {models: [small]}
checking: {models: [small]}
difficulty: {models: []}
