"""Find the files that paths, folders, globs and URIs name, and divide them among workers."""

import glob
import math
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

from pyarrow import fs

from epiqal.corpus.formats import is_collection, is_litter
from epiqal.corpus.limits import MEGABYTE
from epiqal.errors import UserError
from epiqal.storage import Location

_BYTES_PER_TASK = 16 * MEGABYTE
_FILES_PER_TASK = 200
_FEWEST_FILES_PER_TASK = 16  # fewer are read sooner than another worker starts


@dataclass(frozen=True, slots=True)
class Source:
    """A file. Several workers share a large archive or table, each taking every `stripes`-th member."""

    file: Location
    size: int
    stripe: int = 0
    stripes: int = 1


def find_sources(paths: Sequence[str]) -> list[Source]:
    """Each file once, in a fixed order."""
    if not paths:
        raise UserError("no articles given: name a file, a folder, a glob or a URI")
    found: dict[tuple[str, str], Source] = {}
    for path in paths:
        place = Location.of(path)
        try:
            sources = list(_expand(place))
        except OSError as error:
            raise UserError(f"{place}: cannot be listed: {error}") from None
        if not sources:
            missing = "matches no file" if glob.has_magic(place.path) else "no such file or folder"
            raise UserError(f"{place}: {'the folder holds no files' if place.is_folder() else missing}")
        for source in sources:
            key = os.path.normpath(source.file.path) if source.file.is_local else source.file.path
            found.setdefault((source.file.filesystem.type_name, key), source)
    return [found[key] for key in sorted(found)]


def _expand(place: Location) -> Iterator[Source]:
    info = place.filesystem.get_file_info(place.path)
    if info.type == fs.FileType.File:
        yield Source(place, info.size or 0)
    elif info.type == fs.FileType.Directory:
        yield from (Source(place / name, size) for name, size in _walk(place))
    elif glob.has_magic(place.path):
        yield from _glob(place)


def _walk(folder: Location) -> Iterator[tuple[str, int]]:
    """The relative path and size of each file below `folder`."""
    if not folder.is_local:
        for info in folder.filesystem.get_file_info(fs.FileSelector(folder.path, recursive=True, allow_not_found=True)):
            name = info.path[len(folder.path) :].lstrip("/")
            if info.is_file and not is_litter(name):
                yield name, info.size or 0
        return
    # pyarrow gives up on the whole folder at one unreadable entry or loop of links.
    seen: set[Path] = set()
    unreadable: list[OSError] = []
    for parent, folders, files in os.walk(folder.path, onerror=unreadable.append, followlinks=True):
        if (real := Path(parent).resolve()) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not is_litter(name))
        for file in (Path(parent, name) for name in files if not is_litter(name)):
            yield file.relative_to(folder.path).as_posix(), file.stat().st_size if file.is_file() else 0
    for error in unreadable:
        yield Path(error.filename).relative_to(folder.path).as_posix(), 0


def _glob(place: Location) -> Iterator[Source]:
    parts = place.path.split("/")
    depth = next(number for number, part in enumerate(parts) if glob.has_magic(part))
    # The folder that a relative pattern starts in may have brackets in its own name.
    while depth < len(parts) - 1 and Location(place.filesystem, "/".join(parts[: depth + 1]), "").is_folder():
        depth += 1
    pattern = parts[depth:]
    label = place.label.rstrip("/").removesuffix("/".join(pattern)) or "."
    base = Location(place.filesystem, "/".join(parts[:depth]) or "/", label)
    if base.is_folder():
        yield from (
            Source(base / name, size) for name, size in _walk(base) if _matches(PurePosixPath(name).parts, pattern)
        )


def _matches(parts: Sequence[str], pattern: Sequence[str]) -> bool:
    """Case is ignored, so `*.pdf` finds `.PDF`. A folder that matches brings all that it holds."""
    if not pattern:
        return True
    if pattern[0] == "**":
        return any(_matches(parts[skipped:], pattern[1:]) for skipped in range(len(parts)))
    return bool(parts) and fnmatchcase(parts[0].lower(), pattern[0].lower()) and _matches(parts[1:], pattern[1:])


def plan_tasks(sources: Sequence[Source], workers: int) -> list[list[Source]]:
    files_per_task = min(_FILES_PER_TASK, max(_FEWEST_FILES_PER_TASK, math.ceil(len(sources) / workers)))
    tasks: list[list[Source]] = []
    task: list[Source] = []
    for source in sources:
        if is_collection(source.file.name) and source.size > _BYTES_PER_TASK:
            stripes = min(workers, math.ceil(source.size / _BYTES_PER_TASK))
            tasks += [[Source(source.file, source.size, stripe, stripes)] for stripe in range(stripes)]
            continue
        if not task or len(task) >= files_per_task or sum(taken.size for taken in task) > _BYTES_PER_TASK:
            task = []
            tasks.append(task)
        task.append(source)
    return tasks
