"""The members of zip and tar archives, read in place. Nothing is unpacked to disk, so their paths can do no harm."""

import tarfile
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import BinaryIO

from epiqal.corpus.document import UnusableError
from epiqal.corpus.formats import is_litter
from epiqal.corpus.limits import check_file_size, check_unpacked_size, read_bounded

_EMPTY_ZIP_BYTES = 22


@dataclass(frozen=True, slots=True)
class Member:
    name: str
    read: Callable[[], bytes]  # valid until the next member is asked for


def zip_members(stream: BinaryIO, size: int, stripe: int, stripes: int) -> Iterator[Member]:
    if size == _EMPTY_ZIP_BYTES:
        return
    with zipfile.ZipFile(stream) as archive:
        entries = [entry for entry in archive.infolist() if not entry.is_dir() and not is_litter(entry.filename)]
        check_unpacked_size(sum(entry.file_size for entry in entries), size)

        def read(entry: zipfile.ZipInfo) -> bytes:
            if entry.flag_bits & 1:
                raise UnusableError("encrypted", "It needs a password.")
            check_file_size(entry.file_size)
            with archive.open(entry) as member:
                return read_bounded(member)

        # Neighbouring members, so that each worker reads its own stretch of the file.
        own = entries[len(entries) * stripe // stripes : len(entries) * (stripe + 1) // stripes]
        yield from (Member(entry.filename, partial(read, entry)) for entry in own)


def tar_members(stream: BinaryIO, size: int, stripe: int, stripes: int) -> Iterator[Member]:
    """A compressed tar has no index, so each worker passes over all of it; unpacking is far cheaper than parsing."""
    with tarfile.open(fileobj=stream, mode="r:*") as archive:

        def read(entry: tarfile.TarInfo) -> bytes:
            member = archive.extractfile(entry) if entry.isfile() else None
            if member is None:
                raise UnusableError("unsupported", "It is a link or a device, not a file.")
            check_file_size(entry.size)
            return read_bounded(member)

        for number, entry in enumerate(iter(archive.next, None)):
            check_unpacked_size(entry.offset_data + entry.size, size)
            archive.members.clear()  # type: ignore[attr-defined]  # else it keeps every header
            if number % stripes == stripe and not entry.isdir() and not is_litter(entry.name):
                yield Member(entry.name.removeprefix("./"), partial(read, entry))
        # tarfile takes a header that is damaged or cut short for the end of the archive.
        archive.fileobj.seek(archive.offset)
        if archive.fileobj.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
            raise UnusableError("corrupt", "The archive is damaged or cut short; its later members are lost.")
