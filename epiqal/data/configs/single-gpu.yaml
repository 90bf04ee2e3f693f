# Ungated models of three families, taking turns on one 24 GB card.
models:
  qwen3-14b:
    model: Qwen/Qwen3-14B-AWQ
    context_tokens: 32768
  granite-3.3-8b:
    model: ibm-granite/granite-3.3-8b-instruct
    quantization: fp8
    context_tokens: 32768
  phi-4-mini:
    model: microsoft/Phi-4-mini-instruct
    context_tokens: 32768
  qwen3-4b:
    model: Qwen/Qwen3-4B-Instruct-2507
    context_tokens: 32768
generation:
  models: [qwen3-14b]
checking:
  models: [qwen3-14b, granite-3.3-8b, phi-4-mini]
difficulty:
  models: [qwen3-14b, granite-3.3-8b, phi-4-mini]
evaluation:
  models: [qwen3-14b, granite-3.3-8b, phi-4-mini]
training:
  model: qwen3-4b
