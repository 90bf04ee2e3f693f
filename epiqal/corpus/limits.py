"""Limits on input, set well above real articles so that only a broken or hostile file meets one."""

from typing import IO

from epiqal.corpus.document import UnusableError

MEGABYTE = 2**20
MAX_FILE_BYTES = 200 * MEGABYTE  # one article file, after unpacking
MAX_TEXT_CHARACTERS = 5_000_000  # one article; the longest real ones have a few hundred thousand
MAX_SECTIONS = 5_000
MAX_PDF_PAGES = 500
MAX_PDF_SECONDS = 120
MAX_PDF_LINES_PER_PAGE = 10_000
MAX_ARCHIVE_DEPTH = 2  # an archive in an archive
MAX_XML_DEPTH = 256  # libxml2's own limit
# Article XML packs about 5 to 1. A ratio, unlike a size, admits a publisher's whole corpus.
MAX_UNPACKED_RATIO = 200
UNPACKED_ALLOWANCE = 256 * MEGABYTE


def check_file_size(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise UnusableError("too_large", f"It is larger than the limit of {MAX_FILE_BYTES // MEGABYTE} MB for a file.")


def check_text_length(length: int) -> None:
    if length > MAX_TEXT_CHARACTERS:
        raise UnusableError("too_large", f"Its text is longer than the limit of {MAX_TEXT_CHARACTERS:,} characters.")


def read_bounded(stream: IO[bytes]) -> bytes:
    """All of a stream whose size is unknown, or stated by a header that may lie."""
    chunks, size = [], 0
    while chunk := stream.read(MEGABYTE):
        size += len(chunk)
        check_file_size(size)
        chunks.append(chunk)
    return b"".join(chunks)


def check_unpacked_size(unpacked: int, packed: int) -> None:
    if unpacked > max(UNPACKED_ALLOWANCE, packed * MAX_UNPACKED_RATIO):
        raise UnusableError("too_large", f"It unpacks to more than {MAX_UNPACKED_RATIO} times its own size.")
