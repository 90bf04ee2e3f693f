"""The real models that the tests use. Run as a module, it downloads them, so that the tests need no network."""

import sys

from huggingface_hub import snapshot_download

CHAT = "HuggingFaceTB/SmolLM2-135M-Instruct"
DEMO = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
ENCODER = "sentence-transformers/all-MiniLM-L6-v2"

if __name__ == "__main__":
    for model in (CHAT, ENCODER, *([DEMO] if "--slow" in sys.argv else [])):
        snapshot_download(model, allow_patterns=["*.json", "*.txt", "*.jinja", "model*.safetensors"])
