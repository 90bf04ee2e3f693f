"""The dataset card: where the items came from, under what licences, and who or what labelled them."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from importlib import metadata
from pathlib import PurePath

import yaml
from jinja2 import Environment, StrictUndefined

from epiqal.engines.spec import ModelSpec
from epiqal.export.folder import template
from epiqal.items import Item
from epiqal.roles import roles_by_name
from epiqal.settings import Config
from epiqal.stored import FORMAT_VERSION

_LISTED_JOURNALS = 20


@dataclass(frozen=True)
class Part:
    config: str
    split: str
    path: str
    items: list[Item]


def dataset_card(parts: Sequence[Part], withheld: Collection[str], documents: str, config: Config | None) -> str:
    items = [item for part in parts for item in part.items]
    articles = {item.article_id: item for item in items}.values()
    files: dict[str, list[dict[str, str]]] = {}
    for part in parts:
        files.setdefault(part.config, []).append({"split": part.split, "path": part.path})
    header = {
        "pretty_name": "An epidemiological question-answering benchmark",
        "license": "other",
        "license_name": "per-article",
        "task_categories": ["multiple-choice", "question-answering"],
        "annotations_creators": ["machine-generated"] if config or any(item.generator for item in items) else ["found"],
        "tags": ["epidemiology", "epiqal"],
        "configs": [{"config_name": name, "data_files": listed} for name, listed in files.items()],
    }
    environment = Environment(undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True, finalize=markdown_text)
    body = environment.from_string(template("card.md.j2")).render(
        version=metadata.version("epiqal"),
        format_version=FORMAT_VERSION,
        parts=[(part, len({item.article_id for item in part.items})) for part in parts],
        items=len(items),
        articles=len(articles),
        journals=Counter(item.journal or "not stated" for item in articles).most_common(_LISTED_JOURNALS),
        licences=Counter(item.licence or "not stated" for item in items).most_common(),
        withheld_by_licence=Counter(item.licence or "not stated" for item in items if item.id in withheld),
        withheld=len(withheld),
        withheld_without_doi=sum(item.id in withheld and not item.doi for item in items),
        documents=documents,
        models=[_model(config.models[name], roles) for name, roles in roles_by_name(config).items()] if config else [],
        generators=sorted({item.generator for item in items if item.generator}),
        options=sum(len(item.options) for item in items),
        reviewed=sum(sum(item.reviewed) for item in items),
        unrecorded=sum(len(item.options) for item in items if not item.reviewed),
    )
    return f"---\n{yaml.safe_dump(header, sort_keys=False)}---\n\n{body}\n"


def _model(spec: ModelSpec, roles: list[str]) -> tuple[str, ...]:
    # A local model is named by its folder: the rest of the path is nobody else's business.
    name = PurePath(spec.model).name if PurePath(spec.model).is_absolute() else spec.model
    return (
        name + (" with an adapter" if spec.adapter else ""),
        spec.revision or "not recorded",
        spec.quantization or "none set",
        ", ".join(roles),
    )


def markdown_text(value: object) -> str:
    """On one line, with all that Markdown or HTML would act on escaped."""
    return re.sub(r"[\\`*_\[\]<>|&!#~$:@]", lambda match: f"\\{match[0]}", " ".join(str(value).split()))
