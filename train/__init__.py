"""Ray Train: one LoRA trainer, for the evaluator and the Public-Model."""
