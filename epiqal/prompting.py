"""Render prompts: a fixed preamble, the document, and only then what differs between calls."""

from functools import cache, cached_property
from importlib import resources
from typing import Any, Self

from jinja2 import DictLoader, StrictUndefined, Template, TemplateSyntaxError, meta
from jinja2.sandbox import SandboxedEnvironment

from epiqal.errors import UserError
from epiqal.parsing import LETTERS
from epiqal.storage import Location
from epiqal.textfiles import decode

_SUFFIX = ".j2"


@cache
def _environment(sources: tuple[tuple[str, str], ...]) -> SandboxedEnvironment:
    environment = SandboxedEnvironment(
        loader=DictLoader(dict(sources)), undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.globals["letters"] = LETTERS
    return environment


@cache
def _template(sources: tuple[tuple[str, str], ...], name: str) -> Template:
    template = _environment(sources).get_template(name + _SUFFIX)
    template.globals = dict(template.globals)  # each rendering copies them, which is slow for Jinja's ChainMap
    return template


class Prompts:
    """The templates' sources, which travel to the workers: a worker may not see the user's folder."""

    def __init__(self, sources: dict[str, str]) -> None:
        self._sources = tuple(sorted(sources.items()))

    @property
    def sources(self) -> dict[str, str]:
        return dict(self._sources)

    @classmethod
    def load(cls, folder: str | None = None) -> Self:
        shipped = resources.files("prompts").iterdir()
        sources = {file.name: file.read_text("utf-8") for file in shipped if file.name.endswith(_SUFFIX)}
        if folder is None:
            return cls(sources)
        if not Location.of(folder).is_folder():
            raise UserError(f"prompts: {folder} is not a folder")
        faults = []
        for file in Location.of(folder).children():
            name = file.name.lower()
            if name.endswith(_SUFFIX) and not name.startswith("."):
                source = decode(file.read())
                if fault := _override_fault(source, sources.get(name)):
                    faults.append(f"{file}: {fault}")
                sources[name] = source
        if faults:
            raise UserError("\n".join(faults))
        return cls(sources)

    def instruction(self, name: str, /, **values: Any) -> str:
        try:
            return _template(self._sources, name).render(values).strip()
        except Exception as error:  # a user's template can raise anything
            raise UserError(f"the prompt {name}{_SUFFIX} cannot be rendered: {error}") from None

    @cached_property
    def _preamble(self) -> str:
        return self.instruction("preamble")

    def render(self, name: str, document: str, /, **values: Any) -> str:
        return f"{self._preamble}\n\n{document}\n\n---\n\n{self.instruction(name, **values)}"


def _override_fault(source: str, shipped: str | None) -> str | None:
    if shipped is None:
        return "no prompt has this name"
    environment = _environment(())
    try:
        used = meta.find_undeclared_variables(environment.parse(source))
    except TemplateSyntaxError as error:
        return f"line {error.lineno}: {error.message}"
    known = meta.find_undeclared_variables(environment.parse(shipped))
    if unknown := used - known:
        return f"`{min(unknown)}` is not one of its variables ({', '.join(sorted(known)) or 'it has none'})"
    return None
