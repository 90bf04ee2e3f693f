"""Write a whole item in one call. For models that can find and quote their own evidence."""

from typing import Any

from pydantic import BaseModel, ConfigDict

from epiqal.asking import Asker, Failure
from epiqal.engines.base import Sample
from epiqal.grounding import Brief, Proposal, Written, ground
from epiqal.parsing import parse_json
from epiqal.waves import Stage
from epiqal.words import one_line


class _Option(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    text: str
    evidence: list[str] = []
    kind: str = ""
    source: str = ""


class _Item(BaseModel):
    principle: str = ""
    question: str
    correct: list[_Option]
    distractors: list[_Option]


def write_direct(asker: Asker, brief: Brief) -> Stage[Written | Failure]:
    prompt = asker.prompts.render(
        f"write_{brief.subset.name.lower()}",
        brief.article.text,
        topic=brief.topic,
        background=brief.background,
        withheld_start=" ".join(brief.withheld.text.split()[:12]),
        correct=brief.plan.write_correct,
        distractors=brief.plan.write_distractors,
        earlier=[draft.question for draft in brief.earlier],
    )
    request = asker.request(
        prompt,
        asker.model.spec.reply_tokens.write,
        asker.config.generation.temperature,
        (brief.item_id, "write"),
        schema=_schema(brief),
    )
    return (yield from asker.ask(request, lambda sample: _read(brief, sample)))


def _schema(brief: Brief) -> dict[str, Any]:
    """The fields stand in the order in which they are best written: evidence before claim, C's answer first."""

    def record(**fields: Any) -> dict[str, Any]:
        return {"type": "object", "properties": fields, "required": list(fields), "additionalProperties": False}

    def several(item: dict[str, Any], least: int, most: int) -> dict[str, Any]:
        return {"type": "array", "items": item, "minItems": least, "maxItems": most}

    subset, plan, text = brief.subset, brief.plan, {"type": "string"}
    source = {"source": text} if subset.masked else {}
    answer = record(**source, evidence=several(text, 1 + subset.inferred, 3), text=text)
    kind = {"type": "string", "enum": list(subset.kinds)}
    distractor = record(kind=kind, evidence=several(text, 0 if subset.kinds_without_evidence else 1, 2), text=text)
    # A spare correct option is never forced: a model that has run out of true ones would invent one.
    correct = several(answer, max(plan.correct, 1), plan.write_correct)
    distractors = several(distractor, plan.write_distractors, plan.write_distractors)
    if subset.masked:
        return record(correct=correct, question=text, distractors=distractors)
    principle = {"principle": text} if subset.inferred else {}
    return record(**principle, question=text, correct=correct, distractors=distractors)


def _read(brief: Brief, sample: Sample) -> Written:
    item = parse_json(sample, _Item)
    proposals = []
    for option in item.correct[: brief.plan.write_correct]:
        fault = "not_from_discussion" if brief.subset.masked and not brief.withheld.snap([option.source]) else None
        proposals.append(Proposal(one_line(option.text), True, brief.document.snap(option.evidence), fault=fault))
    for option in item.distractors[: brief.plan.write_distractors]:
        kind = "_".join(option.kind.lower().split())
        fault = None if kind in brief.subset.kinds else "not_of_its_kind"
        proposals.append(Proposal(one_line(option.text), False, brief.document.snap(option.evidence), kind, fault))
    principle = one_line(item.principle) if brief.subset.inferred else None
    return ground(brief, one_line(item.question), proposals, principle)
