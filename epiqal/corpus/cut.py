"""Give each section its role, and cut the document into the two texts. Doubt always withholds."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from epiqal.article import BLOCK_BREAK, HEADING_MARK
from epiqal.corpus.document import Document, Section, UnusableError
from epiqal.corpus.limits import MAX_SECTIONS
from epiqal.corpus.roles import (
    OMITTED,
    SHOWN,
    WITHHELD,
    Role,
    heading_key,
    is_statement,
    mentioned_role,
    named_role,
    names_discussion,
)

_CLOSING = frozenset({Role.CONCLUSIONS, Role.LIMITATIONS})


@dataclass(frozen=True, slots=True)
class Cut:
    roles: list[Role]  # one for each of the document's sections
    text: str
    masked_text: str | None
    unmasked_because: str  # empty where there is a `masked_text`
    abstract: str | None


def cut(document: Document, corrections: Mapping[str, Role]) -> Cut:
    """`corrections` gives the user's roles, by `heading_key`."""
    roles = assign_roles(document.sections, corrections)
    placed = list(zip(document.sections, roles, strict=True))

    def text_of(wanted: Iterable[Role]) -> str:
        return _render([section for section, role in placed if role in wanted])

    abstract = document.abstract or text_of({Role.ABSTRACT, Role.SUMMARY}) or None
    shown, withheld = text_of(SHOWN), text_of(WITHHELD)
    vouched = any(corrections.get(heading_key(section.title)) is Role.DISCUSSION for section in document.sections)
    if Role.MERGED in roles:
        obstacle = "Results and Discussion are one section."
    elif not text_of({Role.DISCUSSION}):
        obstacle = "No Discussion section was found."
    elif document.doubt and not vouched:
        obstacle = document.doubt
    elif not shown:
        obstacle = "Nothing stands outside the Discussion."
    else:
        return Cut(roles, shown + BLOCK_BREAK + withheld, shown, "", abstract)
    return Cut(roles, text_of(set(Role) - OMITTED), None, obstacle, abstract)


def assign_roles(sections: list[Section], corrections: Mapping[str, Role]) -> list[Role]:
    if len(sections) > MAX_SECTIONS:
        raise UnusableError("too_large", f"It has more than the limit of {MAX_SECTIONS:,} headings.")
    roles: list[Role] = []
    # The open sections, outermost first, each with the roles of its subsections so far.
    ancestors: list[tuple[int, Role | None, list[Role]]] = [(0, None, [])]
    started = False  # whether the body has begun: before it "Summary" is an abstract, after it a conclusion
    for section in sections:
        while ancestors[-1][0] >= section.level:
            ancestors.pop()
        _, parent, siblings = ancestors[-1]
        role = corrections.get(heading_key(section.title)) if corrections and section.title else None
        role = role or _role_in_place(section, parent, siblings, started)
        siblings.append(role)
        if role is Role.DISCUSSION and parent in SHOWN:
            # What follows a nested Discussion is late in the article, at whatever level it stands.
            for _, _, outer in ancestors[:-1]:
                outer.append(Role.CONCLUSIONS)
        # Untitled text is nobody's parent.
        if section.title or section.declared:
            ancestors.append((section.level, role, []))
        started = started or (role not in OMITTED and bool(section.title))
        roles.append(role)
    return roles


def _role_in_place(section: Section, parent: Role | None, siblings: list[Role], started: bool) -> Role:
    if parent in OMITTED:
        return parent
    if section.is_front_matter:
        return Role.ABSTRACT
    own = named_role(section.title)
    if started and heading_key(section.title) == "summary":
        own = Role.CONCLUSIONS
    if own in OMITTED:
        return own
    if section.declared in OMITTED and own not in WITHHELD:
        return section.declared
    if parent in WITHHELD:
        # A Discussion may stand under "Conclusions"; nothing under a withheld heading is ever shown.
        return Role.DISCUSSION if own is Role.DISCUSSION and names_discussion(section.title) else parent
    if parent is Role.MERGED:
        return parent
    if own is Role.DISCUSSION and parent and not names_discussion(section.title):
        # "Interpretation", of a test or of a result: no proof that the article's Discussion has been found.
        return parent if parent is Role.METHODS else Role.CONCLUSIONS
    mentioned = mentioned_role(section.title)
    if own not in WITHHELD and own is not Role.MERGED and mentioned and (not parent or mentioned in _CLOSING):
        own = mentioned
    if own in SHOWN and Role.DISCUSSION in siblings:
        # Only the article's one Methods section may follow the Discussion. "Main findings" there is more of it.
        is_first_methods = own is Role.METHODS and own not in siblings[: siblings.index(Role.DISCUSSION)]
        return Role.METHODS if is_first_methods else Role.DISCUSSION
    return own or _role_of_unnamed(section, parent, siblings)


def _role_of_unnamed(section: Section, parent: Role | None, siblings: list[Role]) -> Role:
    last = next((role for role in reversed(siblings) if role not in OMITTED), None)
    is_late = Role.DISCUSSION in siblings or last is Role.CONCLUSIONS or (last is Role.LIMITATIONS and not parent)
    if (is_late or Role.MERGED in siblings) and is_statement(section.title):
        return Role.BACK_MATTER
    if section.declared and not (
        section.declared in SHOWN and Role.DISCUSSION in siblings and Role.METHODS in siblings
    ):
        return section.declared
    if Role.REFERENCES in siblings and not parent and last:
        return Role.BACK_MATTER
    if is_late:
        return last if last in WITHHELD else Role.CONCLUSIONS
    return parent or Role.BODY


def _render(sections: list[Section]) -> str:
    """Headings with nothing under them are left out."""
    blocks: list[str] = []
    waiting: list[Section] = []
    for section in sections:
        waiting = [*(above for above in waiting if above.level < section.level), section]
        if section.blocks:
            blocks += [HEADING_MARK + above.title for above in waiting if above.title]
            blocks += [block.lstrip("# ") if block.startswith(HEADING_MARK) else block for block in section.blocks]
            waiting = []
    return BLOCK_BREAK.join(filter(None, blocks))
