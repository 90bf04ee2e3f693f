"""eKG-DONs: the WHO's Disease Outbreak News as a graph, in Turtle."""

from collections import defaultdict

from epiqal.errors import UserError
from epiqal.knowledge.concepts import Concept, name_key
from epiqal.storage import Location
from epiqal.textfiles import open_text


def read_outbreaks(file: Location) -> list[Concept]:
    """A concept for each disease, with its outbreaks, largest first. The parser gets text, so it fetches nothing."""
    import logging

    import rdflib

    logging.getLogger("rdflib").setLevel(logging.CRITICAL)  # it logs a traceback for each impossible date
    with open_text(file) as text:
        try:
            graph = rdflib.Graph().parse(data=text.read(), format="turtle")
        except (SyntaxError, AssertionError, IndexError, ValueError) as error:
            raise UserError(f"{file}: not valid Turtle: {' '.join(str(error).split())[:200]}") from None
    records: dict[str, dict[str, str]] = defaultdict(dict)
    for subject, predicate, value in sorted(graph):
        # By local name: the disease stands under rdfs:, and the other fields under the file's own prefix.
        field = str(predicate).replace("#", "/").rpartition("/")[2]
        if field.endswith("_extracted") and str(value).strip().lower() not in ("", "nan", "none"):
            records[str(subject)][field.removesuffix("_extracted")] = str(value).strip()
    concepts: dict[str, Concept] = {}
    for record in records.values():
        if "virus" in record and "country" in record:
            concept = concepts.setdefault(name_key(record["virus"]), Concept(source="eKG-DONs", name=record["virus"]))
            counts = [f"{record[count]} {count}" for count in ("cases", "deaths") if count in record]
            details = ", ".join([*([record["date"][:4]] if "date" in record else []), *counts])
            cases = record.get("cases", "")
            place = record["country"] + (f" ({details})" if details else "")
            concept.add("had a reported outbreak in", place, float(cases) if cases.isdecimal() else 0)
    return list(concepts.values())
