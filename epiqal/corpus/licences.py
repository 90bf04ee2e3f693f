"""Name the licence that a link or a copyright statement gives."""

import re

_LINK = re.compile(r"creativecommons\.org/(?:licenses/(by(?:-(?:nc|nd|sa))*)|publicdomain/(zero|mark))(?:/(\d\.\d))?")
_SHORT_NAME = re.compile(r"\bcc[ -](by(?:[ -](?:nc|nd|sa))*)\b(?: (\d\.\d))?")
_LONG_NAME = re.compile(r"creative ?commons,? \(?(?:attribution|atribui[cç][aã]o|atribuci[oó]n)([^.]{0,70})")
_TERMS = (("NC", r"non?[ -]*comm?ercial"), ("ND", r"no[ -]*deriv"), ("SA", r"share[ -]*alike"))


def licence_in(text: str) -> str | None:
    """A short name such as `CC BY-NC 4.0`. The article's licence wins over a CC0 waiver for its data."""
    text = text.lower()
    links = list(_LINK.finditer(text))
    if link := next((link for link in links if link[1]), None):
        return f"CC {link[1].upper()} {link[3] or ''}".strip()
    if short := _SHORT_NAME.search(text):
        return f"CC {short[1].upper().replace(' ', '-')} {short[2] or ''}".strip()
    if long := _LONG_NAME.search(text):
        return "-".join(["CC BY", *(term for term, wording in _TERMS if re.search(wording, long[1]))])
    if any(link[2] == "zero" for link in links) or re.search(r"\bcc0\b|creative commons public domain", text):
        return "CC0"
    return "public domain" if links or "public domain" in text else None
