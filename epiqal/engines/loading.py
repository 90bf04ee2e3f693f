"""Find a model's files, tell one version of it from another, and load it."""

import hashlib
import importlib
import importlib.util
import os
from dataclasses import dataclass
from pathlib import Path

from epiqal.adapter_info import INFO_FILE, AdapterInfo, read_info
from epiqal.engines.base import Engine
from epiqal.engines.spec import BUILT_IN_ENGINES, ModelSpec
from epiqal.errors import EpiqalError, UserError, missing_extra
from epiqal.hashing import digest
from epiqal.storage import Location

_HASHED_WHOLE_BYTES = 64 << 20
_REPLY_SHAPING = {"engine", "model", "revision", "dtype", "quantization", "base_url"}
# Engine arguments that decide only speed and memory, so that tuning them keeps the cached replies.
_RESOURCE_ARGS = {"gpu_memory_utilization", "kv_cache_memory_bytes", "max_num_seqs", "enforce_eager"}


@dataclass(frozen=True)
class Model:
    """A config's model, pinned to one version."""

    name: str
    spec: ModelSpec
    identity: str  # covers all that changes its replies, but for the request
    info: AdapterInfo | None = None  # if epiqal trained it
    adapter_contents: str | None = None

    @property
    def is_evaluator(self) -> bool:
        return self.spec.engine == "evaluator" or (self.info is not None and self.info.task == "evaluator")


def pin(name: str, spec: ModelSpec, known_revision: str | None = None) -> Model:
    """Pin a model without loading it. A hub model's revision covers its weights and chat template."""
    contents = adapter = info = None
    if spec.adapter is not None:
        folder = Location.of(spec.adapter)
        if not (folder / "adapter_config.json").is_file():
            raise UserError(f"models.{name}.adapter: {folder} holds no adapter_config.json")
        adapter, info = adapter_digest(folder), read_info(folder)
        spec = spec.model_copy(update={"adapter": folder.uri})
        if info:
            spec = spec.model_copy(update={"chat_template_args": info.chat_template_args | spec.chat_template_args})
            if spec.model == info.base_model and spec.revision is None:
                known_revision = info.base_revision
    if spec.has_weights:
        if (base := Path(spec.model).expanduser().absolute()).is_dir():
            spec = spec.model_copy(update={"model": str(base)})
            contents, info = _folder_digest(base), info or read_info(Location.of(base))
        else:
            spec = spec.model_copy(update={"revision": known_revision or _hub_revision(name, spec)})
    elif spec.engine == "evaluator":
        from epiqal.engines.evaluator_endpoint import served_model

        spec = spec.model_copy(update={"revision": served_model(spec)})
    engine_args = {key: value for key, value in spec.engine_args.items() if key not in _RESOURCE_ARGS}
    identity = digest(spec.model_dump(include=_REPLY_SHAPING), engine_args, spec.template_args, contents, adapter)
    return Model(name, spec, identity, info, adapter)


def adapter_digest(folder: Location) -> str:
    files = [file for file in folder.children() if file.name.startswith("adapter_") or file.name == INFO_FILE]
    return digest([(file.name, hashlib.sha256(file.read()).hexdigest()) for file in files])


def _folder_digest(folder: Path) -> str:
    """Weights of many gigabytes are told apart by size and time, since hashing them would take minutes."""
    parts: list[object] = []
    for file in sorted(path for path in folder.iterdir() if path.is_file()):
        status = file.stat()
        if status.st_size <= _HASHED_WHOLE_BYTES:
            with file.open("rb") as stream:
                parts.append((file.name, hashlib.file_digest(stream, "sha256").hexdigest()))
        else:
            parts.append((file.name, status.st_size, status.st_mtime_ns))
    return digest(parts)


def _hub_revision(name: str, spec: ModelSpec) -> str:
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import GatedRepoError

    try:
        return Path(hf_hub_download(spec.model, "config.json", revision=spec.revision)).parent.name
    except GatedRepoError:
        cause = "is gated: accept its terms on Hugging Face and set HF_TOKEN"
    except Exception as error:  # the hub client raises OSError, ValueError and its HTTP library's own errors
        cause = f"is not a folder, and could not be downloaded ({str(error).splitlines()[0]})"
    raise UserError(f"models.{name}: {spec.model} {cause}")


def installation_fault(spec: ModelSpec) -> str | None:
    """What this machine lacks to run the model."""
    if spec.engine == "vllm" and importlib.util.find_spec("vllm") is None:
        return missing_extra("vllm")
    if spec.api_key_env and not os.environ.get(spec.api_key_env):
        return f"the environment variable {spec.api_key_env} is not set"
    return None


def load(model: Model) -> Engine:
    module, _, name = BUILT_IN_ENGINES.get(model.spec.engine, model.spec.engine).partition(":")
    try:
        engine: Engine = getattr(importlib.import_module(module), name)(model.spec)
    except EpiqalError as error:
        raise type(error)(f"{model.name}: {error}") from None
    except Exception as error:
        raise EpiqalError(f"{model.name} could not be loaded: {type(error).__name__}: {error}") from error
    if model.spec.adapter and adapter_digest(folder := Location.of(model.spec.adapter)) != model.adapter_contents:
        engine.close()
        raise UserError(f"{model.name}: the adapter in {folder} has changed since this command began; start it again")
    return engine
