"""Give each section its role, and cut the document into the two texts. Doubt always withholds."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from epiqal.article import BLOCK_BREAK, HEADING_MARK
from epiqal.corpus.document import Document, Section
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
    roles: list[Role] = []
    ancestors: list[tuple[int, Role]] = []
    started = False  # whether the body has begun: before it "Summary" is an abstract, after it a conclusion
    closed_at: int | None = None  # the level of a Discussion whose later siblings may be more of it
    for section in sections:
        while ancestors and ancestors[-1][0] >= section.level:
            ancestors.pop()
        if closed_at is not None and section.level < closed_at:
            closed_at = None
        parent = ancestors[-1][1] if ancestors else None
        role = corrections.get(heading_key(section.title)) if corrections and section.title else None
        role = role or _role_in_place(section, parent, started, after_discussion=closed_at == section.level)
        if closed_at is None and (role in (Role.DISCUSSION, Role.CONCLUSIONS) or (role in WITHHELD and not parent)):
            closed_at = section.level
        started = started or (role not in OMITTED and bool(section.title))
        ancestors.append((section.level, role))
        roles.append(role)
    return roles


def _role_in_place(section: Section, parent: Role | None, started: bool, after_discussion: bool) -> Role:
    if parent in OMITTED:
        return parent
    own = named_role(section.title)
    if own is Role.ABSTRACT and started and heading_key(section.title) == "summary":
        own = Role.CONCLUSIONS
    if section.declared in OMITTED and own not in WITHHELD:
        return section.declared
    if own in OMITTED:
        return own
    if parent in WITHHELD:
        # A Discussion may stand under "Conclusions"; nothing under a withheld heading is ever shown.
        return Role.DISCUSSION if own is Role.DISCUSSION and names_discussion(section.title) else parent
    if parent is Role.MERGED:
        return parent
    if parent is Role.METHODS and own is Role.DISCUSSION and not names_discussion(section.title):
        return parent  # "Interpretation", of a test
    if own is Role.DISCUSSION and parent and not names_discussion(section.title):
        return Role.CONCLUSIONS  # withheld, but no proof that the article's Discussion has been found
    if own:
        return own
    if after_discussion and is_statement(section.title):
        return Role.BACK_MATTER
    mentioned = mentioned_role(section.title)
    if mentioned and (not parent or mentioned is not Role.DISCUSSION):
        return mentioned
    if section.declared:
        return section.declared
    return Role.CONCLUSIONS if after_discussion else parent or Role.BODY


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
