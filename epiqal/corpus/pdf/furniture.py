"""Remove running heads, page numbers and line numbers, and mend lines that wide spaces broke."""

import re
from collections import Counter, defaultdict
from itertools import pairwise

from epiqal.corpus.pdf.lines import Line, Page
from epiqal.corpus.roles import OMITTED, named_role

_MARGIN = 0.13  # of the page's height
_PAGE_NUMBER = re.compile(r"(?:page )?[-– ]*[a-z]?\d{1,5}[-– ]*(?:(?:of|de|/) ?\d+)?", re.IGNORECASE)
_LEADING_NUMBER = re.compile(r"\s*\^?(\d{1,4})(?:\s+|$)")
_FEWEST_NUMBERED_LINES = 4


def strip_furniture(pages: list[Page]) -> list[str]:
    """Clean the pages in place. Returns the running heads, which often hold the journal and the DOI."""
    _strip_line_numbers(pages)
    heads = _strip_running_heads(pages)
    for page in pages:
        page.lines = _mended(page.lines)
    return heads


def _strip_running_heads(pages: list[Page]) -> list[str]:
    repeats: dict[tuple[object, ...], list[Line]] = defaultdict(list)
    furniture = set()
    for page in pages:
        top = min((line.middle for line in page.lines), default=0)
        bottom = max((line.middle for line in page.lines), default=0)
        for line in page.lines:
            if _MARGIN * page.height < line.middle < (1 - _MARGIN) * page.height:
                continue
            if _PAGE_NUMBER.fullmatch(line.text) and min(line.middle - top, bottom - line.middle) < 6:
                furniture.add(line)
            elif named_role(line.text) in (None, *OMITTED):
                for key in _head_keys(line):
                    repeats[key].append(line)
    # Odd and even pages have different heads, so a short article shows each only twice.
    fewest = 2 if len(pages) < 9 else 3
    for lines in repeats.values():
        heights: dict[int, set[int]] = defaultdict(set)
        for line in lines:
            for height in range(round(line.middle) - 3, round(line.middle) + 4):
                heights[height].add(line.page)
        furniture.update(line for line in lines if len(heights[round(line.middle)]) >= fewest)
    heads = [line.text for page in pages for line in page.lines if line in furniture]
    for page in pages:
        page.lines = [line for line in page.lines if line not in furniture]
    return heads


def _head_keys(line: Line) -> list[tuple[object, ...]]:
    """A running head is the same on each page, but for at most one number, which rises with the page."""
    words = re.sub(r"[\d\s]+", "", line.text)
    numbers = [int(number) for number in re.findall(r"\d{1,9}", line.text)[:12]]
    return [(words, *numbers)] + [
        (words, *numbers[:place], ("page", number - line.page), *numbers[place + 1 :])
        for place, number in enumerate(numbers)
    ]


def _strip_line_numbers(pages: list[Page]) -> None:
    """A manuscript numbers its lines on most pages; a table's first column or a reference list does so on few."""
    numbered = [_numbered_lines(page) for page in pages]
    if sum(map(bool, numbered)) * 2 < len(pages):
        return
    for page, lines in zip(pages, numbered, strict=True):
        for line in lines:
            length = len(line.text)
            style, text = line.runs[0]
            line.runs[0] = (style, _LEADING_NUMBER.sub("", text, count=1))
            line.refresh()
            line.left += (line.right - line.left) * (1 - len(line.text) / length)
        page.lines = [line for line in page.lines if line.text]


def _numbered_lines(page: Page) -> list[Line]:
    """Numbers that count evenly down a margin or, where they stand too close to be apart, the lines that they open."""
    words = [line for line in page.lines if len(line.text) > 30]
    left = min((line.left for line in words), default=page.width) + 8
    right = max((line.right for line in words), default=0)
    lines = sorted(page.lines, key=lambda line: line.middle)
    for margin in (
        [line for line in lines if line.text.isdigit() and line.left <= left],
        [line for line in lines if line.text.isdigit() and line.left >= right],
        [line for line in lines if line.left <= left],
    ):
        numbers = {line: int(found[1]) for line in margin if (found := _LEADING_NUMBER.match(line.runs[0][1]))}
        steps = Counter(later - earlier for earlier, later in pairwise(numbers.values()))
        if max(steps[1], steps[5]) >= max(_FEWEST_NUMBERED_LINES - 1, 0.7 * (len(numbers) - 1)):
            return list(numbers)
    return []


def _mended(lines: list[Line]) -> list[Line]:
    """Join the pieces of a justified line or a numbered heading, but never across a gutter or a table's columns."""
    edges = Counter(round(line.left) for line in lines)
    mended: list[Line] = []
    for line in lines:
        last = mended[-1] if mended else None
        starts_a_column = sum(edges[round(line.left) + offset] for offset in (-1, 0, 1)) >= 5
        if last and last.is_beside(line):
            gap = (line.left - last.right) / max(line.style.size, 1)
            is_label = bool(re.fullmatch(r"[\d.]{1,8}|[IVX]+\.?|[•●▪–|-]", last.text)) and line.text[0].isalpha()
            if -1 < gap < 0.5 or (0 < gap < 3 and (is_label or not starts_a_column)):
                last.runs += [(last.style, " " if gap > 0.1 else ""), *line.runs]
                last.right = max(last.right, line.right)
                last.refresh()
                continue
        mended.append(line)
    return mended
