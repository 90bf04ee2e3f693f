"""Tell research articles from notices, opinion pieces and records with no body."""

import re

from epiqal.corpus.cut import Cut
from epiqal.corpus.document import Document, UnusableError
from epiqal.corpus.roles import Role, fold, words_of

_LABELS = {
    "correction": r"(?:author |publisher )?corrections?|errat(?:um|a)|corrigend(?:um|a)|addendum|fe de erratas",
    "retraction": r"(?:partial )?retractions?(?: notice| note)?|retracted(?: article)?|expression of concern"
    r"|retratacao|retractacion",
    "editorial": r"(?:guest )?editorials?|editoriale?s",
    "abstract_only": r"(?:meeting |conference |poster )?abstracts?",
    "not_research": r"obituary|news|book reviews?|announcement|in brief|calendar|reply|interview|(?:referee|reviewer"
    r"|editor) report|aggregated review documents",
}
_OPINION = re.compile(
    r"viewpoints?|opinions?|perspectives?|(?:article |expert )?commentary|(?:formal )?comments?|essay|discussion"
    r"|letters? to the editor|correspondence|policy (?:platform|forum)|historical profiles and perspectives"
)
_NOTICE_TITLE = re.compile(r"([a-z ]{6,25}?)(?: to| for| note)?\s*(?::|$)")
_FEWEST_BODY_WORDS = 100


def label_reason(label: str) -> str | None:
    """The skip reason that a publisher's label calls for."""
    words = words_of(label)
    return next((reason for reason, pattern in _LABELS.items() if re.fullmatch(pattern, words)), None)


def is_kind_label(label: str) -> bool:
    return label_reason(label) not in (None, "abstract_only") or bool(_OPINION.fullmatch(words_of(label)))


def require_research(document: Document, cut: Cut) -> None:
    notice = _NOTICE_TITLE.match(fold(document.title or ""))
    # Labels are unreliable both ways, so an article with its own Methods and Results outweighs the softer ones.
    reports_a_study = Role.METHODS in cut.roles and (Role.RESULTS in cut.roles or Role.MERGED in cut.roles)
    for label in document.kinds + ([notice[1]] if notice else []):
        reason = label_reason(label)
        if reason and (reason in ("retraction", "abstract_only") or not reports_a_study):
            raise UnusableError(reason, f'It is labelled "{label}".')
    for label in document.kinds:
        if _OPINION.fullmatch(words_of(label)) and not reports_a_study:
            raise UnusableError("not_research", f'It is labelled "{label}" and has no Methods and Results.')
    is_stub = len(cut.text) < len(cut.abstract or "") and len(cut.text.split()) < _FEWEST_BODY_WORDS
    if is_stub and cut.masked_text is None:
        raise UnusableError("abstract_only", "It has an abstract but no body.")
