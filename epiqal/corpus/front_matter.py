"""Find where the body starts, in formats that have no markup for the title page and the abstract."""

from itertools import accumulate

from epiqal.corpus.document import Section
from epiqal.corpus.roles import WITHHELD, Role, heading_key, named_role

_MAX_FRONT_WORDS = 1800  # a title page, an abstract in two languages and a lay summary
_MAX_ABSTRACT_WORDS = 500
_MAX_ABSTRACT_PART_WORDS = 350
_STUDY_ROLES = frozenset({Role.METHODS, Role.RESULTS, Role.MERGED})


def mark_front_matter(sections: list[Section]) -> bool:
    """Mark all that precedes the body, and say whether an Introduction showed where that is.

    A structured abstract has the body's own headings, so of several early Introductions the last one counts.
    """
    roles = [named_role(section.title) for section in sections]
    sizes = [sum(len(block.split()) for block in section.blocks) for section in sections]
    early = [number for number in range(min(len(sections), 60)) if sum(sizes[:number]) <= _MAX_FRONT_WORDS]
    start = _introduction(sections, roles, early)
    end = _end_of_structured_abstract(roles, sizes, [number for number in early if number >= (start or 0)])
    for section in sections[: end or start or 0]:
        section.is_front_matter = True
    if end or start is not None:
        _lift(sections[end or start or 0 :])
    return start is not None and not end


def free_untitled_body(sections: list[Section]) -> None:
    """A short report runs on from its abstract with no heading. What lies past the longest abstract is its body."""
    roles = [named_role(section.title) for section in sections[:3]]
    if Role.ABSTRACT not in roles or any(section.is_front_matter for section in sections[:3]):
        return
    number = roles.index(Role.ABSTRACT)
    abstract = sections[number]
    totals = accumulate(len(block.split()) for block in abstract.blocks)
    kept = next((count for count, total in enumerate(totals, 1) if total >= _MAX_ABSTRACT_WORDS), None)
    if kept and (body := abstract.blocks[kept:]):
        del abstract.blocks[kept:]
        sections.insert(number + 1, Section(blocks=body))


def _introduction(sections: list[Section], roles: list[Role | None], early: list[int]) -> int | None:
    start = None
    for number in early:
        if roles[number] is not Role.INTRODUCTION or _opens_an_abstract(sections, roles, number):
            continue
        since = roles[0 if start is None else start + 1 : number]
        if start is None and Role.METHODS not in since and Role.RESULTS not in since:
            start = number
            continue
        follows_an_abstract = any(role not in (None, Role.INTRODUCTION) for role in since) or (
            start is not None and heading_key(sections[start].title).startswith(("background", "antecedentes"))
        )
        # "Background" as a subheading of the Discussion is followed by no Methods or Results.
        if follows_an_abstract and _STUDY_ROLES.intersection(roles[number:]):
            start = number
    return start


def _opens_an_abstract(sections: list[Section], roles: list[Role | None], number: int) -> bool:
    """Whether the section is the first subsection of an abstract, and the body's headings outrank it."""
    if number == 0 or roles[number - 1] is not Role.ABSTRACT or sections[number - 1].blocks:
        return False
    later = zip(sections[number:], roles[number:], strict=True)
    return any(role in _STUDY_ROLES and section.level < sections[number].level for section, role in later)


def _end_of_structured_abstract(roles: list[Role | None], sizes: list[int], early: list[int]) -> int | None:
    """Short sections up to a conclusion, that stand directly under "Abstract" or are followed by Results again."""
    is_labelled = bool(early) and early[0] > 0 and roles[early[0] - 1] is Role.ABSTRACT and not sizes[early[0] - 1]
    for number in early:
        if roles[number] is Role.CONCLUSIONS and is_labelled:
            return number + 1
        if roles[number] in WITHHELD:
            repeats = Role.RESULTS in roles[:number] and any(
                role in (Role.RESULTS, Role.MERGED) for role in roles[number:]
            )
            return number + 1 if repeats and Role.DISCUSSION in roles[number + 1 :] else None
        if roles[number] is Role.MERGED or (roles[number] and sizes[number] > _MAX_ABSTRACT_PART_WORDS):
            break
    return None


def _lift(body: list[Section]) -> None:
    """The body is never a subsection of the front matter."""
    excess = body[0].level - 1 if body else 0
    for section in body:
        if section.level <= excess:
            break
        section.level -= excess
