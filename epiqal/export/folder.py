"""An export's folder. It lists its own files, so that a later export replaces those and nothing else."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import resources

from epiqal.errors import UserError
from epiqal.storage import Location
from epiqal.stored import Versioned, read_stored, write_stored

_MANIFEST = ".epiqal-export.json"


class _Manifest(Versioned):
    format: str
    files: list[str] = []


@dataclass
class ExportFolder:
    root: Location
    manifest: _Manifest

    def file(self, name: str) -> Location:
        if (self.root / name).is_file():  # the earlier export's own files are gone by now
            raise UserError(f"{self.root / name} is not part of an earlier export: move it, and export again")
        self.manifest.files.append(name)
        return self.root / name


def holds_export(out: Location) -> bool:
    return out.is_folder() and (out / _MANIFEST).is_file()


@contextmanager
def export_folder(out: Location, format_name: str) -> Iterator[ExportFolder]:
    """The earlier export goes first: a file of it that stayed could hold a document that is now withheld."""
    if out.is_file():
        raise UserError(f"{out} is a file, and the {format_name} format is a folder")
    earlier = read_stored(out / _MANIFEST, _Manifest)
    if earlier is None and (held := [child.name for child in out.children() if not child.name.startswith(".")]):
        raise UserError(f"{out} already holds {held[0]}, and is not an earlier export: it must be new or empty")
    for name in earlier.files if earlier else ():
        if ".." not in re.split(r"[/\\]", name) and (out / name).is_file():
            (out / name).delete()
    folder = ExportFolder(out, _Manifest(format=format_name))
    try:
        yield folder
    finally:
        write_stored(out / _MANIFEST, folder.manifest)


def subset_names(subsets: Iterable[str | None]) -> dict[str | None, str]:
    """A name for each subset that can stand in a path or a task's name, on any file system."""
    names: dict[str | None, str] = {}
    for subset in sorted(set(subsets), key=lambda subset: subset or ""):
        name = re.sub(r"[^A-Za-z0-9]+", "", subset or "all")[:60] or "subset"
        while name.lower() in map(str.lower, names.values()):
            name += "2"
        names[subset] = name
    return names


def template(name: str) -> str:
    return (resources.files("epiqal.export") / "templates" / name).read_text("utf-8")
