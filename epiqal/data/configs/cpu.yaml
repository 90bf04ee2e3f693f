# One small model in every role, on a laptop. For trying the pipeline, not for a benchmark to publish.
max_document_tokens: 900
articles_per_shard: 1
models:
  smollm2-1.7b:
    model: HuggingFaceTB/SmolLM2-1.7B-Instruct
    engine: transformers
    quantization: int8
    reply_tokens: {reason: 64, chain_of_thought: 256}
  smollm2-135m:
    model: HuggingFaceTB/SmolLM2-135M-Instruct
    engine: transformers
generation:
  models: [smollm2-1.7b]
  style: guided
  attempts: 2
  topic_shortlist: 4
options:
  answer_mix: {none: 0, one: 1, several: 0}
  spare_correct: 0
  spare_distractors: 1
  balance_length: false
checking:
  models: [smollm2-1.7b]
  # One noisy checker: its majority accepts, one vote of three waits for a person, none rejects.
  temperature: 0.3
  reject_below: 0.3
  accept_above: 0.6
knowledge:
  graphs: [../demo-graph.csv]
  mention_model: null
  encoder: null
  max_diseases: 1
  max_triples: 4
difficulty:
  models: [smollm2-1.7b]
  rounds: 1
  glossaries: [../demo-glossary.csv]
evaluation:
  models: [smollm2-1.7b]
  chain_of_thought: without
training:
  model: smollm2-135m
  gradient_checkpointing: false
  document_tokens: 384
  epochs: 2
  batch_size: 4
  learning_rate: 0.0005
