"""The phrases that the real articles' `expected.jsonl` says each text must have or lack."""

import json
import re

from epiqal.corpus.roles import fold

WITHHELD = ("discussion_probes", "conclusion_probes", "limitations_probes")
NOWHERE = ("abstract_conclusion_probes", "summary_probes", "reference_probes", "subarticle_probes")


def expectations(data, folder):
    rows = map(json.loads, (data / "articles" / "expected.jsonl").read_text(encoding="utf-8").splitlines())
    return [row for row in rows if row["file"].startswith(f"{folder}/")]


def squeezed(text):
    return re.sub(r"[\W_]", "", fold(text or ""))


def probes(row, fields):
    return [probe for field in fields for probe in row[field]]


def found(phrases, text):
    haystack = squeezed(text)
    return [phrase for phrase in phrases if squeezed(phrase) in haystack]


def missing(phrases, text):
    present = found(phrases, text)
    return [phrase for phrase in phrases if phrase not in present]
