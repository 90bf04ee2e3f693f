"""Read what a model wrote. A reply that cannot be read raises `BadReply`; nothing is guessed or patched."""

import itertools
import json
import re
import string
from typing import Literal, TypeVar

from pydantic import BaseModel, ValidationError

from epiqal.engines.base import Sample
from epiqal.errors import validation_faults

Shape = TypeVar("Shape", bound=BaseModel)
LETTERS = string.ascii_uppercase

_DECORATION = re.compile(r"\\(?:boxed|text\w*|math\w+)|[*_$`\"'“”‘’(){}\[\]\\<>#]")
_ANSWER_LABEL = re.compile(
    r"(?<!wrong )(?<!incorrect )(?<!other )\banswers?"
    r"(?:\s*(?:(?:is|are)\s*)?[:=：]| (?:is|are) (?=none\b|(?-i:[A-Z])\b))",
    re.I,
)
_LISTED = re.compile(r"(?:[-•]\s*)?([A-Z])(?:[.:]| [–—-] |$)(?!.*\b(?:incorrect|wrong)\b)")
_NO_OPTION = re.compile(
    r"(none( of (the above|the options|these( options)?|them))?|no options?)( (is|are) correct)?\W*($|[,;:.–—-]\s)",
    re.I,
)
_LETTER_LIST = re.compile(r"(?:options?\s+)?([a-z](?:(?:\s*[,;/&+]\s*(?:and\s+)?|\s+and\s+|\s+)[a-z](?![\w-]))*)", re.I)


class BadReply(Exception):
    """`reason` is counted in the funnel; `detail` is what the model is told before it tries again."""

    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(detail)
        self.reason = reason
        self.detail = detail

    @property
    def status(self) -> Literal["truncated", "unparsed"]:
        return "truncated" if self.reason == "truncated" else "unparsed"


def visible_text(sample: Sample) -> str:
    """The reply less its thinking. A template may open the block itself, leaving only the closing tag."""
    text = re.split(r"</think(?:ing)?>", sample.text)[-1]
    if sample.finish == "length" or re.search(r"<think(?:ing)?>", text):
        raise BadReply("truncated", "The reply ran past its length limit. Be briefer.")
    return text.strip()


def parse_json(sample: Sample, shape: type[Shape]) -> Shape:
    """The last JSON object in the reply."""
    text = visible_text(sample)
    found, start = None, text.find("{")
    while start >= 0:
        try:
            found, end = json.JSONDecoder(strict=False).raw_decode(text, start)
        except (json.JSONDecodeError, RecursionError):
            end = start + 1
        start = text.find("{", end)
    if found is None:
        raise BadReply("unparsed", "The reply held no JSON object.")
    try:
        # Through bytes, which drops half an emoji: JSON can spell one, but no file can hold it.
        return shape.model_validate_json(json.dumps(found, ensure_ascii=False).encode(errors="ignore"))
    except ValidationError as error:
        raise BadReply(
            "unparsed", f"The JSON had the wrong shape: {'; '.join(validation_faults(error)[:3])}."
        ) from None


def _final_line(sample: Sample) -> str:
    """What follows the last `Answer:`, or else the last line, less markup."""
    text = re.sub(r"\[\s*\]", "none", visible_text(sample))
    text = re.sub(r"(?<=\b[A-Z]) \([^()]{2,}\)", "", text)  # "A (wells), C"
    text = _DECORATION.sub("", re.sub(r"\b([A-Z])\) (?!and\b|\()", r"\1. ", text))  # "B) Wells"
    *before, after = _ANSWER_LABEL.split(text)
    lines = [line.strip() for line in after.splitlines() if line.strip()]
    if not lines:
        return ""
    if not before:
        return lines[-1]
    # The answer may go on as a list, one option to a line.
    paragraph = re.split(r"\n\s*\n", after.strip())[0].splitlines()
    listed = list(itertools.takewhile(bool, (_LISTED.match(line.strip()) for line in paragraph)))
    return ", ".join(match[1] for match in listed if match) if len(listed) > 1 else lines[0].lstrip("-• ")


def parse_answer(sample: Sample, option_count: int) -> list[int]:
    """The chosen options' indices; none for an abstention."""
    line = _final_line(sample)
    if _NO_OPTION.match(line):
        return []
    match = _LETTER_LIST.match(line)
    # The list ends the line or is set off from what follows; else it is the start of a sentence ("A vaccine...").
    if match and re.match(r"[\s,;.!]*$|\s*[.:–—-]\s| (is|are) correct\W*$", line[match.end() :]):
        further = re.findall(
            r"(?:[,;.]| and) ([A-Z])(?:\. (?![a-z])|: | [–—-] )", line[match.end() :]
        )  # "A. Wells, C. Rivers"
        chosen = {LETTERS.index(letter.upper()) for letter in [*re.findall(r"\b[a-zA-Z]\b", match[1]), *further]}
        if chosen and max(chosen) < option_count:
            return sorted(chosen)
    raise BadReply("unparsed", "The reply did not end with the letters of the options.")


def parse_verdict(sample: Sample) -> bool:
    """Yes or No: as the final line, or else as the first word. A one-word vote may be cut off after its word."""
    if sample.text in ("Yes", "No"):  # as a constrained engine always replies
        return sample.text == "Yes"
    first = re.match(r"\W*(yes|no)(?:\s*$|[.,!*\n])", sample.text, re.I)
    if first and not re.search(r"think\w*>|\b(answer|verdict)\W*:", sample.text, re.I):
        return first[1].lower() == "yes"
    line = re.sub(r".*\bverdict\s*:", "", _final_line(sample), flags=re.I)
    if verdict := re.match(r"\W*(yes|no)(?:\s*$|\s*[.,!:–—-])", line, re.I):
        return verdict[1].lower() == "yes"
    raise BadReply("unparsed", "The reply did not end with Yes or No.")
