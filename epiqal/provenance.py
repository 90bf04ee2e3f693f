"""What a methods section needs that a config does not hold: the prompts' hashes and the software's versions."""

import hashlib
import platform
from contextlib import suppress
from importlib import metadata, resources
from typing import Self

from epiqal.storage import Location
from epiqal.stored import Versioned
from epiqal.textfiles import decode

_PACKAGES = ("epiqal", "ray", "torch", "transformers", "vllm", "peft", "llguidance", "gliner", "numpy", "scipy")


class Provenance(Versioned):
    prompts: dict[str, str]  # the SHA-256 of each template, with plain line ends
    versions: dict[str, str]

    @classmethod
    def now(cls, prompts_folder: str | None) -> Self:
        sources = {
            file.name: file.read_bytes() for file in resources.files("prompts").iterdir() if file.name.endswith(".j2")
        }
        for file in Location.of(prompts_folder).children() if prompts_folder else ():
            if file.name.lower() in sources:
                sources[file.name.lower()] = file.read()
        versions = {"python": platform.python_version()}
        for package in _PACKAGES:
            with suppress(metadata.PackageNotFoundError):
                versions[package] = metadata.version(package)
        hashes = {name: hashlib.sha256(decode(sources[name]).encode()).hexdigest() for name in sorted(sources)}
        return cls(prompts=hashes, versions=versions)
