"""Parse XML without loading a DTD or any other outside resource."""

import re
from html import escape
from html.entities import html5

from lxml import etree

from epiqal.corpus.document import UnusableError
from epiqal.corpus.limits import MAX_XML_DEPTH, check_text_length
from epiqal.textfiles import decode

Element = etree._Element

_DECLARATION = re.compile(r"\A\s*<\?xml[^>]*>")
_ENCODING = re.compile(rb"""\A\s*<\?xml[^>]{0,80}encoding\s*=\s*["']([\w.-]+)""")
# Editors re-save a file without touching its declaration, so among these the bytes decide.
_SNIFFED = re.compile(r"utf|ucs|(?:us-)?ascii|iso-?8859-1$|latin-?1$|(?:windows-|cp)1252", re.IGNORECASE)
_ROOT = re.compile(r"<[A-Za-z_]")
_PROLOGUE_PART = re.compile(r"""<!--.*?(?:-->|\Z)|<\?.*?(?:\?>|\Z)|"[^"]*"|'[^']*'|<[A-Za-z_]""", re.DOTALL)
_OWN_ENTITY = re.compile(r"""<!ENTITY\s+([\w.-]+)\s+(?:"([^"<]{0,200})"|'([^'<]{0,200})')""")
_REFERENCE = re.compile(r"<!\[CDATA\[.*?(?:\]\]>|\Z)|&(?!(?:amp|lt|gt|quot|apos);)([A-Za-z][\w.-]{0,40});", re.DOTALL)
_ISO_GREEK = dict(
    zip("a b g d e z ee th i k l m n x o p r sf s t u ph kh ps oh".split(), "αβγδεζηθικλμνξοπρςστυφχψω", strict=True)  # noqa: SIM905
)


def parse_xml(content: bytes) -> Element:
    """The root, with namespaces taken off the tags.

    The DOCTYPE is removed before the parser sees it. Named entities are the standard ones that the JATS DTDs declare,
    and short ones that the file declares itself, expanded once. Any other becomes U+FFFD.
    """
    text = _text_of(content)
    start = next((part.start() for part in _PROLOGUE_PART.finditer(text) if _ROOT.match(part[0])), None)
    if start is None:
        raise UnusableError("corrupt", "It is not XML: it has no element.")
    own = {name: double or single for name, double, single in _OWN_ENTITY.findall(text, 0, start)}
    # Blank lines in place of the prologue keep the parser's line numbers true.
    text = "\n" * text.count("\n", 0, start) + _expand(text[start:], own)
    parser = etree.XMLParser(
        resolve_entities=False, load_dtd=False, no_network=True, remove_comments=True, remove_pis=True, recover=True
    )
    try:
        root: Element | None = etree.fromstring(text.encode(errors="replace"), parser)
    except etree.XMLSyntaxError as error:
        raise UnusableError("corrupt", f"It is not well-formed XML: {error.msg}.") from None
    # Recovery is only for prefixes such as `mml:` that the DTD would have declared. Broken nesting could move text
    # out of the Discussion, so it is refused.
    for fault in parser.error_log.filter_from_fatals():
        if "depth" in fault.message.lower():
            raise UnusableError("too_deep", f"Its elements nest deeper than the limit of {MAX_XML_DEPTH}.")
        raise UnusableError("corrupt", f"It is not well-formed XML: line {fault.line}: {fault.message.strip()}.")
    if root is None:
        raise UnusableError("corrupt", "It is not well-formed XML.")
    for element in root.iter(etree.Element):
        tag = str(element.tag)
        if ":" in tag or "}" in tag:
            element.tag = re.split("[:}]", tag)[-1] or "unnamed"
    return root


def _text_of(content: bytes) -> str:
    declared = _ENCODING.match(content)
    if declared and not _SNIFFED.match(encoding := declared[1].decode()):
        try:
            return _DECLARATION.sub("", content.decode(encoding))
        except (LookupError, ValueError):
            raise UnusableError("corrupt", f"It cannot be read in the encoding it declares, {encoding}.") from None
    return decode(content)


def _expand(text: str, own: dict[str, str]) -> str:
    added = 0

    def replacement(found: re.Match[str]) -> str:
        nonlocal added
        name = found[1]
        if name is None:
            return found[0]
        if name in own:
            added += len(own[name])
            check_text_length(added)
            return _expand(own[name], {})
        greek = _ISO_GREEK.get(name[:-2].lower(), "") if name.endswith("gr") else ""
        return escape(html5.get(f"{name};") or (greek.upper() if name[0].isupper() else greek) or "\ufffd")

    return _REFERENCE.sub(replacement, text)
