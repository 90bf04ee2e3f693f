"""A folder on a local disk or at any URI that pyarrow opens."""

import io
import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import fs

from epiqal.errors import UserError


@dataclass(frozen=True)
class Location:
    """A file or folder. It can be pickled, so workers can be sent one."""

    filesystem: fs.FileSystem
    path: str
    label: str  # how messages name it; a URI's query may hold credentials, so it is left out
    uri: str = ""  # what `of` would open it by

    @classmethod
    def of(cls, place: "str | os.PathLike[str] | Location") -> "Location":
        if isinstance(place, Location):
            return place
        name = os.fspath(place)
        if "://" not in name:
            path = Path(name).expanduser().absolute().as_posix()
            return cls(fs.LocalFileSystem(), path, name, path)
        scheme, _, rest = name.partition("?")[0].partition("://")
        label = f"{scheme}://{rest.rpartition('@')[2]}"
        try:
            filesystem, path = fs.FileSystem.from_uri(name)
        except (pa.ArrowException, OSError) as error:
            raise UserError(f"{label}: cannot be opened: {str(error).replace(name, label)}") from None
        return cls(filesystem, path.rstrip("/"), label, name)

    def __truediv__(self, name: str) -> "Location":
        folder, mark, query = self.uri.partition("?") if "://" in self.uri else (self.uri, "", "")
        uri = f"{folder.rstrip('/')}/{name}{mark}{query}"
        return Location(self.filesystem, f"{self.path}/{name}", f"{self.label.rstrip('/')}/{name}", uri)

    def __str__(self) -> str:
        return self.label

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def is_local(self) -> bool:
        return isinstance(self.filesystem, fs.LocalFileSystem)

    def is_file(self) -> bool:
        return bool(self.filesystem.get_file_info(self.path).type == fs.FileType.File)

    def is_folder(self) -> bool:
        return bool(self.filesystem.get_file_info(self.path).type == fs.FileType.Directory)

    def children(self) -> list["Location"]:
        """What the folder holds, by name, less files still being written; nothing if it is absent."""
        found = self.filesystem.get_file_info(fs.FileSelector(self.path, allow_not_found=True))
        return [self / name for name in sorted(info.base_name for info in found) if not name.endswith(".partial")]

    def read(self) -> bytes:
        with self.open() as stream:
            return stream.read()

    def open(self) -> BinaryIO:
        """Open for reading, with seeking."""
        try:
            stream: BinaryIO = io.BufferedReader(self.filesystem.open_input_file(self.path), 1 << 16)
        except FileNotFoundError:
            raise UserError(f"{self}: no such file") from None
        except OSError as error:
            raise UserError(f"{self}: cannot be read: {error}") from None
        return stream

    @contextmanager
    def writing(self, *, durable: bool = False) -> Iterator[BinaryIO]:
        """Write the file whole or not at all. On a disk by renaming; on an object store by uploading it when done."""
        if not self.is_local:
            with tempfile.TemporaryFile() as spool:
                yield spool
                spool.seek(0)
                with self.filesystem.open_output_stream(self.path, compression=None) as stream:
                    shutil.copyfileobj(spool, stream)
            return
        partial = Path(f"{self.path}.{uuid.uuid4().hex[:8]}.partial")
        try:
            partial.parent.mkdir(parents=True, exist_ok=True)
            with partial.open("wb") as stream:
                yield stream
                if durable:
                    stream.flush()
                    os.fsync(stream.fileno())
            partial.replace(self.path)
        except OSError as error:
            raise UserError(f"{self}: cannot be written: {error.strerror or error}") from None
        finally:
            with suppress(OSError):
                partial.unlink()

    def write(self, content: bytes | str, *, durable: bool = False) -> None:
        with self.writing(durable=durable) as stream:
            stream.write(content.encode() if isinstance(content, str) else content)

    def copy_to(self, target: "Location") -> None:
        with self.open() as source, target.writing() as stream:
            shutil.copyfileobj(source, stream)

    def read_rows(self, **options: Any) -> list[dict[str, Any]]:
        """The rows of a Parquet file; `options` are those of `pyarrow.parquet.read_table`."""
        with self.open() as stream:
            rows: list[dict[str, Any]] = pq.read_table(stream, **options).to_pylist()
        return rows

    def write_rows(self, rows: list[dict[str, Any]], schema: pa.Schema | None = None) -> None:
        with self.writing() as stream:
            pq.write_table(pa.Table.from_pylist(rows, schema), stream, compression="zstd")

    def delete(self) -> None:
        if self.is_folder():
            self.filesystem.delete_dir(self.path)
        elif self.is_file():
            self.filesystem.delete_file(self.path)
