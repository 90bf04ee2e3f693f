"""JATS inline markup, formulas and tables, as plain text."""

import re

from epiqal.corpus.document import tidy
from epiqal.corpus.limits import check_text_length
from epiqal.corpus.safe_xml import Element

_SILENT = frozenset(
    {"object-id", "graphic", "inline-graphic", "alt-text", "long-desc", "media", "permissions", "index-term"}
    | {"annotation", "annotation-xml", "supplementary-material", "ref-list", "mphantom"}
)
_SPACED = frozenset(
    {"p", "break", "br", "title", "label", "list-item", "term", "def", "fn", "td", "th", "mtd", "mspace"}
)
_SCRIPTS = {"msub": "_", "munder": "_", "msup": "^", "msubsup": "_^", "munderover": "_^"}
_TEX_BODY = re.compile(r"\\begin\{document\}(.*)\\end\{document\}", re.DOTALL)
_MAX_COLUMNS = 200
_MAX_REPEATED_CHARACTERS = 80


def line_of(element: Element | None) -> str:
    return "" if element is None else tidy(inline(element))


def inline(element: Element) -> str:
    """The element's text, without its tail."""
    tag = element.tag
    if tag in _SILENT:
        return ""
    if tag == "alternatives":
        return next(filter(None, map(inline, sorted(element, key=lambda child: child.tag != "math"))), "")
    if tag == "math":
        return _formula(element)
    text = element.text or ""
    for child in element:
        text += inline(child) + (child.tail or "")
    if tag == "tex-math":
        body = _TEX_BODY.search(text)
        return (body[1] if body else text).strip().strip("$")
    if tag == "sup" and text.strip():
        return _superscript(element, text.strip())
    return f" {text} " if tag in _SPACED else text


def _superscript(element: Element, text: str) -> str:
    """Run together, 10<sup>5</sup> would read 105, and a citation would join the number before it."""
    parent = element.getparent()
    if element.find("xref") is not None or (parent is not None and parent.tag == "xref"):
        return text if text[0] in "[(," else f"[{text}]"
    return f"^{text}" if text[0].isdigit() or (text[0] in "-−–" and text[1:2].isdigit()) else text


def _formula(element: Element) -> str:
    """MathML on one line, such as `R_0=(β)/(γ+μ)`."""
    tag = str(element.tag)
    if tag in _SILENT:
        return ""
    if len(element) == 0:
        return " " if tag == "mspace" else (element.text or "") if tag == "mtext" else (element.text or "").strip()
    parts = [_formula(child) for child in element]
    if tag in _SCRIPTS:
        return parts[0] + "".join(mark + _grouped(part) for mark, part in zip(_SCRIPTS[tag], parts[1:], strict=False))
    if tag == "mfrac":
        return "/".join(map(_grouped, parts))
    if tag == "msqrt":
        return f"√({''.join(parts)})"
    if tag == "mroot":
        return f"{_grouped(parts[0])}^(1/{''.join(parts[1:])})"
    if tag == "mfenced":
        return element.get("open", "(") + element.get("separators", ",")[:1].join(parts) + element.get("close", ")")
    return {"mtable": "; ", "mtr": " "}.get(tag, "").join(parts)


def _grouped(part: str) -> str:
    return part if len(part) < 2 or part.isalnum() else f"({part})"


def table_text(table: Element) -> str:
    """A row on each line. A spanning cell is repeated, so that each value stands under and beside its labels."""
    lines = []
    length = 0
    hanging: dict[int, tuple[str, int]] = {}  # by column: a cell from above, and how many more rows it covers
    columns = {spec.get("colname", ""): number for number, spec in enumerate(table.iter("colspec"))}
    group = None
    for row in table.iter("tr", "row"):
        if next(row.iterancestors("table", "array"), table) is not table:
            continue  # a table inside a cell is part of that cell's text
        if row.getparent() is not group:
            group, hanging = row.getparent(), {}
        cells = {column: text for column, (text, _) in hanging.items()}
        hanging = {column: (text, left - 1) for column, (text, left) in hanging.items() if left > 1}
        own = list(row.iterchildren("td", "th", "entry"))
        column = 0
        for cell in own:
            while column in cells:
                column += 1
            text = line_of(cell).replace("|", "¦")
            repeat = text if len(text) <= _MAX_REPEATED_CHARACTERS else ""
            width, height = _spans(cell, columns)
            is_heading = cell.tag == "th" or (group is not None and group.tag == "thead")
            for offset in range(min(width, max(1, _MAX_COLUMNS - column)) if len(own) > 1 or cells else 1):
                # A value that spans columns is one value; only a heading applies to each.
                cells[column] = text if offset == 0 else repeat if is_heading else ""
                if height > 1:
                    hanging[column] = (repeat if cells[column] else "", height - 1)
                column += 1
        if any(cells.values()):
            lines.append(" | ".join(cells.get(column, "") for column in range(max(cells) + 1)).strip())
            length += len(lines[-1])
            check_text_length(length)  # spans can make a small file a large table
    return "\n".join(lines)


def _spans(cell: Element, columns: dict[str, int]) -> tuple[int, int]:
    """Width and height, in the XHTML table model or the OASIS one."""
    if cell.tag == "entry":
        width = columns.get(cell.get("nameend", "?"), 0) - columns.get(cell.get("namest", "?"), 0) + 1
        return max(width, 1), _count(cell.get("morerows", "")) + 1
    return _count(cell.get("colspan", "")) or 1, _count(cell.get("rowspan", "")) or 1


def _count(value: str) -> int:
    return int(value) if value.isdecimal() and len(value) < 6 else 0
