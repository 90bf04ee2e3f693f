"""Which models helped to build a benchmark. Their scores on it may flatter them."""

from dataclasses import dataclass
from typing import Self

from epiqal.settings import Config
from epiqal.storage import Location
from epiqal.stored import Versioned
from epiqal.subsets import SUBSETS
from epiqal.textfiles import decode, parse_yaml, read_yaml, validated


class _Marker(Versioned):
    kind: str = ""


def kind_of_run(folder: Location) -> str | None:
    """None for anything but a run folder."""
    file = folder / "run.json"
    if not folder.is_folder() or not file.is_file():
        return None
    return validated(_Marker, parse_yaml(decode(file.read()), str(file)), str(file)).kind or None


def stored_config(folder: Location) -> Config:
    """As the run resolved it. Unlike `load_config`, this does not need the files that it names."""
    return validated(Config, read_yaml(folder / "config.yaml"), str(folder / "config.yaml"))


def build_config(benchmark: Location) -> Config | None:
    """The config of the build that a run folder, or its benchmark.jsonl, came from."""
    folder = benchmark
    if benchmark.name == "benchmark.jsonl":
        folder = Location(benchmark.filesystem, benchmark.path.rpartition("/")[0], benchmark.label.rpartition("/")[0])
    return stored_config(folder) if kind_of_run(folder) == "build" else None


def roles_by_name(config: Config) -> dict[str, list[str]]:
    judged = any(SUBSETS[name].has_difficulty for name in config.subsets)
    casts = {
        "generator": config.generation.models,
        "checker": config.checking.models,
        "difficulty pool": config.difficulty.models if judged else [],
    }
    found = {name: [role for role, names in casts.items() if name in names] for name in config.models}
    return {name: roles for name, roles in found.items() if roles}


@dataclass(frozen=True)
class Builders:
    config: Config | None

    @classmethod
    def of(cls, benchmark: Location) -> Self:
        return cls(build_config(benchmark))

    def roles_of_model(self, model: str) -> list[str] | None:
        """By what was loaded, whatever a config calls it. None if the build is not known."""
        if self.config is None:
            return None
        casts = roles_by_name(self.config).items()
        return sorted({role for name, roles in casts if self.config.models[name].model == model for role in roles})

    def roles_of_name(self, name: str) -> list[str]:
        """For predictions made elsewhere, which give only a name."""
        named = roles_by_name(self.config).get(name, []) if self.config else []
        return sorted({*named, *(self.roles_of_model(name) or [])})
