"""Keep a user's own train.py or serve.py from hiding our packages, in this process and in Ray's workers."""

import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType

_PACKAGES = ("pipelines", "prompts", "serve", "train")
_ROOT = Path(__file__).resolve().parent.parent


class _OursFirst:
    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None = None, target: ModuleType | None = None) -> ModuleSpec | None:
        return PathFinder.find_spec(name, [str(_ROOT)]) if name in _PACKAGES else None


def prefer_own_packages() -> None:
    if _OursFirst not in sys.meta_path:
        sys.meta_path.insert(0, _OursFirst)


def worker_environment() -> dict[str, str] | None:
    """Workers look in the current folder first. The hook makes them slower to start, so it is set only at need."""
    here = Path.cwd().resolve()
    hidden = any((here / f"{name}.py").exists() or (here / name / "__init__.py").exists() for name in _PACKAGES)
    return {"worker_process_setup_hook": f"{__name__}.prefer_own_packages"} if hidden and here != _ROOT else None
