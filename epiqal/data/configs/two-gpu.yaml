# Two 80 GB cards. The checkers are of three families.
models:
  qwen3-30b-a3b:
    model: Qwen/Qwen3-30B-A3B-Instruct-2507
    gpus: 2
    context_tokens: 32768
  llama-3.3-70b:
    model: RedHatAI/Llama-3.3-70B-Instruct-FP8-dynamic
    gpus: 2
    context_tokens: 32768
  glm-4.5-air:
    model: zai-org/GLM-4.5-Air-FP8
    gpus: 2
    context_tokens: 32768
  qwen3-8b:
    model: Qwen/Qwen3-8B
    context_tokens: 32768
  phi-4-mini:
    model: microsoft/Phi-4-mini-instruct
    context_tokens: 32768
articles_per_shard: 256
generation:
  models: [qwen3-30b-a3b]
checking:
  models: [qwen3-30b-a3b, llama-3.3-70b, glm-4.5-air]
difficulty:
  models: [glm-4.5-air, qwen3-8b, phi-4-mini, qwen3-30b-a3b]
evaluation:
  models: [qwen3-30b-a3b, llama-3.3-70b, glm-4.5-air, qwen3-8b, phi-4-mini]
training:
  model: qwen3-8b
  workers: 2
  document_tokens: 12288
  learning_rate: 0.0001
