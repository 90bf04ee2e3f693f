"""Graphs and glossaries that are tables: iBKH, Hetionet, and plain CSV or TSV."""

import csv
import itertools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from epiqal.errors import UserError
from epiqal.knowledge.concepts import Concept
from epiqal.storage import Location
from epiqal.textfiles import open_text

_TRIPLE_HEADERS = (("subject", "relation", "object"), ("subject", "predicate", "object"), ("head", "relation", "tail"))
_HEADER_LINES = 10  # a title may stand above the header
# By metaedge: which end is the disease, and the relation as read from it.
_HETIONET = {
    "DpS": [(0, "presents with")],
    "DlA": [(0, "affects the")],
    "DrD": [(0, "resembles"), (1, "resembles")],
    "DaG": [(0, "is associated with the gene")],
    "CtD": [(1, "is treated with")],
    "CpD": [(1, "is eased by")],
}
# By file: the disease's column, the other's, and the flags that are kept. Inferred and text-mined flags are not.
_IBKH = {
    "di_sy_res": ("disease", "symptom", {"present": "presents with"}),
    "di_di_res": ("disease_1", "disease_2", {"is_a": "is a kind of", "resemble": "resembles"}),
    "di_pwy_res": ("disease", "pathway", {"association": "involves the pathway"}),
    "di_g_res": ("disease", "gene", {"associate": "is associated with the gene"}),
    "d_di_res": ("disease", "drug", {"treats": "is treated with", "palliates": "is eased by"}),
}
_IBKH_VOCABULARIES = ("disease", "symptom", "pathway", "gene", "drug")


@dataclass
class Table:
    file: Location
    header: list[str]
    _rows: "csv._reader"  # type: ignore[name-defined]
    _lines_above: int

    def has(self, *columns: str) -> bool:
        return set(columns) <= set(self.header)

    def rows(self, *columns: str) -> Iterator[list[str]]:
        """The named columns of each row, read as a stream."""
        if missing := [column for column in columns if column not in self.header]:
            raise UserError(f"{self.file}: there is no column `{missing[0]}` (found: {', '.join(self.header)})")
        places = [self.header.index(column) for column in columns]
        try:
            for row in self._rows:
                if len(row) > max(places) and not any(row[len(self.header) :]):
                    if any(cells := [row[place].strip() for place in places]):
                        yield cells
                elif "".join(row).strip():
                    raise csv.Error(f"{len(row)} cells where the header has {len(self.header)}")
        except csv.Error as error:
            raise UserError(f"{self.file}, line {self._lines_above + self._rows.line_num}: {error}") from None


@contextmanager
def open_table(file: Location) -> Iterator[Table]:
    """The header is the first line with several cells, and shows the delimiter."""
    with open_text(file) as lines:
        for number, line in enumerate(itertools.islice(lines, _HEADER_LINES), 1):
            delimiter = max("\t,;|", key=line.count)
            header = [cell.strip().lower() for cell in next(csv.reader([line], delimiter=delimiter), [])]
            if sum(map(bool, header)) >= 2 and not line.startswith("#"):
                rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=delimiter != "\t")
                yield Table(file, header, rows, number)
                return
        raise UserError(f"{file}: no header row in its first {_HEADER_LINES} lines")


def read_table(file: Location) -> list[Concept]:
    """Triples, or a glossary."""
    concepts: dict[str, Concept] = {}
    with open_table(file) as table:
        if table.has("term", "definition"):
            columns = ["term", "definition", *(["synonyms"] if table.has("synonyms") else [])]
            return [
                Concept(source=file.name, name=term, definition=definition, synonyms=_split("".join(synonyms)))
                for term, definition, *synonyms in table.rows(*columns)
                if term and definition
            ]
        if not (headers := [header for header in _TRIPLE_HEADERS if table.has(*header)]):
            raise UserError(
                f"{file}: the header must be `subject, relation, object` or `term, definition` "
                f"(found: {', '.join(table.header)}). For Hetionet or iBKH, name the folder."
            )
        for subject, relation, target in table.rows(*headers[0]):
            if not (subject and relation and target):
                raise UserError(f"{file}: the triple ({subject}, {relation}, {target}) has an empty cell")
            concept = concepts.setdefault(subject.casefold(), Concept(source=file.name, name=subject))
            if relation.lower() == "synonym":
                concept.synonyms.append(target)
            else:
                concept.add(relation.replace("_", " "), target)
    return list(concepts.values())


def _split(synonyms: str) -> list[str]:
    return [name.strip() for name in synonyms.replace(";", "|").split("|") if name.strip()]


def read_hetionet(nodes: Location, edges: Location) -> list[Concept]:
    with open_table(nodes) as table:
        rows = list(table.rows("id", "name", "kind"))
    names = {node: name for node, name, _ in rows}
    diseases = {
        node: Concept(source="Hetionet", name=name, id=node.partition("::")[2])
        for node, name, kind in rows
        if kind == "Disease"
    }
    with open_table(edges) as table:
        for metaedge, *ends in table.rows("metaedge", "source", "target"):
            for end, relation in _HETIONET.get(metaedge, ()):
                if ends[end] in diseases and ends[1 - end] in names:
                    diseases[ends[end]].add(relation, names[ends[1 - end]])
    return list(diseases.values())


def read_ibkh(files: Sequence[Location]) -> list[Concept]:
    by_name = {file.name.lower().partition(".")[0]: file for file in files}
    names: dict[str, dict[str, str]] = {}
    for kind in _IBKH_VOCABULARIES:
        if file := by_name.get(f"{kind}_vocab"):
            with open_table(file) as table:
                rows = table.rows("primary", "symbol" if kind == "gene" else "name")
                names[kind] = {key: name for key, name in rows if name}
    diseases = {key: Concept(source="iBKH", name=name, id=key) for key, name in names["disease"].items()}
    for stem, (own, other, relations) in _IBKH.items():
        if not (file := by_name.get(stem)):
            continue
        kind = other.partition("_")[0]
        if kind not in names:
            raise UserError(f"{file}: its ids need {kind}_vocab.csv, which is not in the folder")
        with open_table(file) as table:
            for disease, target, *flags in table.rows(own, other, *relations):
                for flag, relation in zip(flags, relations.values(), strict=True):
                    if flag in ("1", "1.0") and disease in diseases and target in names[kind]:
                        diseases[disease].add(relation, names[kind][target])
    return list(diseases.values())
