# The panel and thresholds of the EpiQAL paper's Appendix C, for two 80 GB cards.
# Llama-3.3-70B and GLM-4.5-Air are four-bit, as there. Mistral-Large is four-bit too, which the paper does not say:
# its 123 billion parameters do not fit two cards otherwise. These three are community AWQ checkpoints.
# The small Llama and Mistral models are gated, and need HF_TOKEN.
# The graphs and the definition source are yours to add: see docs/knowledge.md.
models:
  Phi-4-mini-instruct: {model: microsoft/Phi-4-mini-instruct, context_tokens: 32768}
  Llama-3.2-3B-Instruct: {model: meta-llama/Llama-3.2-3B-Instruct, context_tokens: 32768}
  Llama-3.1-8B-Instruct: {model: meta-llama/Llama-3.1-8B-Instruct, context_tokens: 32768}
  Llama-3.3-70B-Instruct: {model: casperhansen/llama-3.3-70b-instruct-awq, context_tokens: 32768, gpus: 2}
  Mistral-7B-Instruct-v0.3: {model: mistralai/Mistral-7B-Instruct-v0.3, context_tokens: 32768}
  Mistral-Large-Instruct-2411: {model: TechxGenus/Mistral-Large-Instruct-2411-AWQ, context_tokens: 32768, gpus: 2}
  Qwen3-8B: {model: Qwen/Qwen3-8B, context_tokens: 32768}
  Qwen3-30B-A3B-Instruct-2507: {model: Qwen/Qwen3-30B-A3B-Instruct-2507, context_tokens: 32768, gpus: 2}
  Qwen3-32B: {model: Qwen/Qwen3-32B, context_tokens: 32768, gpus: 2}
  GLM-4.5-Air:
    model: cpatonn/GLM-4.5-Air-AWQ-4bit
    context_tokens: 32768
    gpus: 2
    engine_args: {enable_expert_parallel: true}
articles_per_shard: 128
generation:
  models: [Qwen3-30B-A3B-Instruct-2507]
options:
  count: 5
  minimum: 2
  answer_mix: {none: 0, one: 0.85, several: 0.15}
  spare_correct: 0
  spare_distractors: 0
  balance_length: false
checking:
  models: [GLM-4.5-Air, Mistral-Large-Instruct-2411, Llama-3.3-70B-Instruct, Qwen3-30B-A3B-Instruct-2507]
  check: labelled
  votes: 3
  reject_below: 0.7
  accept_above: 0.8
difficulty:
  # Strongest first: one right answer then settles that an item is not hard enough.
  models:
    - Llama-3.3-70B-Instruct
    - Qwen3-30B-A3B-Instruct-2507
    - Qwen3-32B
    - GLM-4.5-Air
    - Mistral-7B-Instruct-v0.3
    - Qwen3-8B
    - Llama-3.1-8B-Instruct
    - Phi-4-mini-instruct
    - Llama-3.2-3B-Instruct
  alpha: 0.7
  threshold: 0.9
  rounds: 3
  snippets: 6
evaluation:
  models:
    - Phi-4-mini-instruct
    - Llama-3.2-3B-Instruct
    - Llama-3.1-8B-Instruct
    - Mistral-7B-Instruct-v0.3
    - Qwen3-8B
    - Qwen3-30B-A3B-Instruct-2507
    - Qwen3-32B
    - Llama-3.3-70B-Instruct
    - Mistral-Large-Instruct-2411
    - GLM-4.5-Air
# The paper trains nothing. These are the settings of `two-gpu`.
training:
  model: Qwen3-8B
  workers: 2
  document_tokens: 12288
  learning_rate: 0.0001
