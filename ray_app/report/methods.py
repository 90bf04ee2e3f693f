"""What a methods section must state: models, settings, prompts, versions and cost."""

from collections import defaultdict
from collections.abc import Iterator

from epiqal.engines.spec import ModelSpec
from epiqal.evaluation import Protocol, read_protocols
from epiqal.provenance import Provenance
from epiqal.roles import roles_by_name
from epiqal.run_folder import RunFolder
from epiqal.settings import Config
from epiqal.stored import read_stored
from epiqal.waves import Usage
from ray_app.report.source import Build, Source
from ray_app.tables import Cell, Table

_BUILD_SETTINGS = {
    "seed": True,
    "subsets": True,
    "max_document_tokens": True,
    "generation": {"style", "items_per_article", "temperature", "attempts", "topic_shortlist"},
    "options": True,
    "checking": {"check", "votes", "temperature", "reject_below", "accept_above", "early_stop"},
    "knowledge": {"mention_model", "mention_threshold", "encoder", "link_threshold", "max_diseases", "max_triples"},
    "difficulty": {"alpha", "threshold", "early_stop", "rounds", "snippets"},
}
_ANSWER_PROMPTS = ("preamble.j2", "answer.j2")
_HASH_CHARACTERS = 16


def cost(source: Source) -> Table:
    rows: list[list[Cell]] = []
    for folder in filter(None, (source.build.folder if source.build else None, source.evaluation)):
        for name, (runs, used) in _totals(folder).items():
            tokens = (used.prompt_tokens, used.cached_tokens, used.generated_tokens)
            rows.append([folder.kind, name, runs, used.loads, used.requests, *tokens, used.seconds / 3600])
    columns = [
        "run",
        "model",
        "invocations",
        "loads",
        "requests",
        "prompt tokens",
        "of them cached",
        "generated",
        "hours",
    ]
    note = "Over all invocations. Hours are those spent loading and calling the model, summed over its replicas."
    return Table("cost", "Tokens and time", columns, rows, note)


def _totals(folder: RunFolder) -> dict[str, tuple[int, Usage]]:
    by_model = defaultdict(list)
    for invocation in folder.invocations():
        for name, usage in invocation.models.items():
            by_model[name].append(usage)
    return {name: (len(used), sum(used, Usage())) for name, used in by_model.items()}


def methods(source: Source) -> Iterator[Table]:
    build = source.build
    protocols = read_protocols(source.evaluation.root) if source.evaluation else []
    yield _models(build, protocols)
    if build:
        yield Table("methods-build", "Settings of the build", ["setting", "value"], list(_settings(build.config)))
    yield _protocols(protocols)
    provenances: list[tuple[str, Provenance]] = [(f"evaluation of {each.name}", each) for each in protocols]
    built = read_stored(build.folder.root / "provenance.json", Provenance) if build else None
    unrecorded = "The build recorded none." if build and not built else ""
    provenances[:0] = [("build", built)] if built else []
    prompts = [
        (name, digest[:_HASH_CHARACTERS], user)
        for user, provenance in provenances
        for name, digest in provenance.prompts.items()
        if user == "build" or name in _ANSWER_PROMPTS
    ]
    note = f"The first {_HASH_CHARACTERS} digits of each template's hash. {unrecorded}".strip()
    yield Table("methods-prompts", "Prompts", ["template", "SHA-256", "used in"], _merged(prompts), note)
    provenances.append(("this report", Provenance.now(None)))
    versions = [(*package, user) for user, provenance in provenances for package in provenance.versions.items()]
    note = f"As installed where each command was started. {unrecorded}".strip()
    yield Table("methods-versions", "Software", ["package", "version", "installed for"], _merged(versions), note)


def _merged(rows: list[tuple[str, str, str]]) -> list[list[Cell]]:
    """One row for all the users of the same thing."""
    users = defaultdict(list)
    for name, value, user in rows:
        users[name, value].append(user)
    return [[*key, ", ".join(users[key])] for key in sorted(users)]


def _models(build: Build | None, protocols: list[Protocol]) -> Table:
    def row(name: str, role: str, spec: ModelSpec) -> list[Cell]:
        model = spec.model + (f" with the adapter {spec.adapter}" if spec.adapter else "")
        return [name, role, model, spec.revision, spec.engine, spec.dtype, spec.quantization, spec.context_tokens]

    rows = [row(each.name, "evaluated", each.spec) for each in protocols]
    if build:
        cast = roles_by_name(build.config).items()
        rows[:0] = [row(name, ", ".join(roles), build.config.models[name]) for name, roles in cast]
    columns = ["name", "role", "model", "revision", "engine", "dtype", "quantisation", "context"]
    note = "A dash means that the config set nothing: a checkpoint may be quantised in itself."
    return Table("methods-models", "Models", columns, rows, note)


def _protocols(protocols: list[Protocol]) -> Table:
    rows: list[list[Cell]] = [
        [
            each.name,
            str(each.seed),
            each.evaluation.temperature if each.spec.temperature is None else each.spec.temperature,
            each.spec.top_p or 1.0,
            each.evaluation.shots,
            each.evaluation.chain_of_thought,
            each.spec.reply_tokens.answer,
            each.spec.reply_tokens.chain_of_thought,
            each.spec.reply_tokens.thinking if each.spec.thinks else 0,
        ]
        for each in protocols
    ]
    columns = [
        "model",
        "seed",
        "temperature",
        "top-p",
        "shots",
        "CoT",
        "answer tokens",
        "CoT tokens",
        "thinking tokens",
    ]
    return Table("methods-evaluation", "Settings of the evaluation", columns, rows, "Two empty sets score F1 1.")


def _settings(config: Config) -> Iterator[list[Cell]]:
    def flat(key: str, value: object) -> Iterator[list[Cell]]:
        if isinstance(value, dict):
            for name, part in value.items():
                yield from flat(f"{key}.{name}".lstrip("."), part)
        else:
            yield [key, ", ".join(value) if isinstance(value, list) else "not set" if value is None else str(value)]

    yield from flat("", config.model_dump(include=_BUILD_SETTINGS))  # type: ignore[arg-type]
    for name in roles_by_name(config):
        yield from flat(
            f"models.{name}", config.models[name].model_dump(include={"temperature", "top_p"}, exclude_none=True)
        )
