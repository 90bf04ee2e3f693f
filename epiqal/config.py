"""Load a built-in or a user's config, and report every fault in it at once."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from epiqal.errors import UserError, validation_faults
from epiqal.settings import Config
from epiqal.storage import Location
from epiqal.textfiles import parse_yaml, read_yaml

DATA = Path(__file__).parent / "data"
BUILT_IN = ("cpu", "single-gpu", "two-gpu", "paper")
_ROLES = ("generation", "checking", "difficulty", "evaluation")
_PATH_KEYS = (
    ("prompts",),
    ("overrides",),
    ("generation", "taxonomy"),
    ("knowledge", "graphs"),
    ("difficulty", "glossaries"),
)


def load_config(name_or_file: str | Path, changes: Sequence[str] = ()) -> Config:
    """`changes` are `KEY=VALUE` strings, as `--set` takes them."""
    tree = _read(str(name_or_file), ())
    for change in changes:
        apply_change(tree, change)
    faults = list(_reference_faults(tree))
    try:
        config = Config.model_validate(tree)
    except ValidationError as error:
        raise config_error(name_or_file, validation_faults(error) + faults) from None
    if faults:
        raise config_error(name_or_file, faults)
    return config


def config_error(source: object, faults: Sequence[str]) -> UserError:
    return UserError(f"{source}:" + "".join(f"\n  - {fault}" for fault in faults))


def dump_config(config: Config) -> str:
    return yaml.safe_dump(config.model_dump(mode="json"), sort_keys=False, allow_unicode=True)


def _read(name: str, extended_by: tuple[Path, ...]) -> dict[str, Any]:
    file = DATA / "configs" / f"{name}.yaml" if name in BUILT_IN else Path(name).expanduser()
    if not file.is_file():
        raise UserError(f"{name} is neither a file nor a built-in config ({', '.join(BUILT_IN)})")
    if file.resolve() in extended_by:
        raise UserError(f"{name}: `extends` goes round in a circle")
    tree = read_yaml(Location.of(file))
    if not isinstance(tree, dict):
        raise UserError(f"{name}: a config is a YAML mapping of keys to values")
    _anchor_paths(tree, file.absolute().parent)
    if (base := tree.pop("extends", None)) is None:
        return tree
    base = str(base) if base in BUILT_IN else str(file.parent / str(base))
    return _merged(_read(base, (*extended_by, file.resolve())), tree)


def _merged(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    both = {key for key in changes if isinstance(changes[key], dict) and isinstance(base.get(key), dict)}
    return base | {key: _merged(base[key], value) if key in both else value for key, value in changes.items()}


def _section(tree: dict[str, Any], *keys: str) -> dict[str, Any]:
    """The mapping at `keys`, or an empty one: a wrong type is for pydantic to report."""
    for key in keys:
        tree = tree[key] if isinstance(tree.get(key), dict) else {}
    return tree


def _anchor_paths(tree: dict[str, Any], folder: Path) -> None:
    """A path in a file is relative to that file."""

    def anchored(value: Any) -> Any:
        if isinstance(value, list):
            return [anchored(part) for part in value]
        if isinstance(value, str) and "://" not in value:
            return str((folder / Path(value).expanduser()).resolve())
        return value

    adapters = [("models", name, "adapter") for name in _section(tree, "models")]
    for *parents, key in (*_PATH_KEYS, *adapters):
        if key in (section := _section(tree, *parents)):
            section[key] = anchored(section[key])
    for name in _section(tree, "models"):
        spec = _section(tree, "models", name)
        if spec.get("engine") != "openai" and isinstance(spec.get("model"), str) and (folder / spec["model"]).is_dir():
            spec["model"] = anchored(spec["model"])


def apply_change(tree: dict[str, Any], change: str) -> None:
    key, equals, value = change.partition("=")
    if not equals or not key.strip():
        raise UserError(f"--set {change}: write KEY=VALUE, such as checking.votes=5")
    rest = key.strip()
    while "." in rest and rest not in tree:
        # A model's name may hold dots itself.
        known = [name for name in tree if rest.startswith(f"{name}.")]
        head = max(known, key=len, default=rest.partition(".")[0])
        # Copied, because YAML anchors share one mapping between keys.
        tree[head] = dict(_section(tree, head))
        tree, rest = tree[head], rest[len(head) + 1 :]
    tree[rest] = parse_yaml(value, f"--set {key}")


def _reference_faults(tree: dict[str, Any]) -> Iterator[str]:
    """Names and paths that lead nowhere. These are read from the raw tree, so other faults do not hide them."""

    def listed(value: Any) -> list[Any]:
        return value if isinstance(value, list) else [value]

    defined = list(map(str, _section(tree, "models")))
    for role in _ROLES:
        names = _section(tree, role).get("models") or []
        for name in map(str, names.split(",") if isinstance(names, str) else listed(names)):
            if name.strip() not in defined:
                yield f"{role}.models: `{name}` is not under `models` ({', '.join(defined) or 'which is empty'})"
    if (base := _section(tree, "training").get("model")) is not None and str(base) not in defined:
        yield f"training.model: `{base}` is not under `models` ({', '.join(defined) or 'which is empty'})"
    for *parents, key in _PATH_KEYS:
        for path in listed(_section(tree, *parents).get(key)):
            if isinstance(path, str) and "://" not in path and not Path(path).expanduser().exists():
                yield f"{'.'.join([*parents, key])}: {path} does not exist"
