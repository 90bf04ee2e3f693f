"""What a build will cost, before it runs."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from epiqal.engines.spec import ModelSpec
from epiqal.funnel import Funnel
from epiqal.jobs import schedule
from epiqal.run_folder import RunFolder
from epiqal.settings import Config
from epiqal.stored import read_stored
from epiqal.subsets import SUBSETS
from epiqal.waves import Usage

# Rough sizes in tokens, and a guess at how often a blind vote dissents. A pilot replaces guesses with measurement.
_WRITE_PROMPT, _TOPIC_PROMPT, _VOTE_PROMPT, _ANSWER_PROMPT = 480, 200, 90, 200
_OPTION_REPLY, _REASON_REPLY, _ANSWER_REPLY = 65, 60, 6
_DISSENT = 0.15
_BYTES_LEFT = {"fp8": 0.55, "fp8_per_tensor": 0.55, "fp8_per_block": 0.55, "experts_int8": 0.55}


@dataclass
class Estimate:
    requests: float = 0
    computed_tokens: float = 0  # prompt tokens that no prefix cache saves
    generated_tokens: float = 0

    def add(self, requests: float, prompt_tokens: float, reply_tokens: float) -> None:
        self.requests += requests
        self.computed_tokens += requests * prompt_tokens
        self.generated_tokens += requests * reply_tokens


def estimate(config: Config, articles: int, with_discussion: int, document_tokens: int) -> dict[str, Estimate]:
    """With no retry, no early stop and nothing cached."""
    counts = {
        SUBSETS[name]: (with_discussion if SUBSETS[name].masked else articles) * config.generation.items_per_article
        for name in config.subsets
    }
    items = sum(counts.values())
    judged = sum(count for subset, count in counts.items() if subset.has_difficulty and config.difficulty.models)
    difficulty, checking = config.difficulty, config.checking
    rewrites = judged * difficulty.rounds if difficulty.glossaries or difficulty.wikipedia else 0
    options = config.options.count + config.options.spare_correct + config.options.spare_distractors
    estimates: dict[str, Estimate] = defaultdict(Estimate)
    for name, phases in schedule(config):
        cost, share = estimates[name], 1 / len(config.generation.models)
        cost.computed_tokens += document_tokens * (share if phases == ["write"] else 1)
        if "write" in phases:
            cost.add(share * sum(count for subset, count in counts.items() if subset.has_topic), _TOPIC_PROMPT, 1)
            cost.add(share * items, _WRITE_PROMPT, (options + 1) * _OPTION_REPLY)
            cost.add(share * rewrites, _TOPIC_PROMPT, _REASON_REPLY / 2)
        if "check" in phases:
            blind = items * options * (checking.check != "labelled")
            cost.add(blind + rewrites, _VOTE_PROMPT, checking.votes)
            looks = {"blind": 0, "both": _DISSENT, "labelled": 1}[checking.check]
            cost.add(items * options * looks, 2 * _VOTE_PROMPT, checking.votes * _REASON_REPLY)
        if "difficulty" in phases:
            cost.add(judged + rewrites, _ANSWER_PROMPT, _ANSWER_REPLY)
    return dict(estimates)


@dataclass(frozen=True)
class Projection:
    pilot_articles: int
    model_hours: float
    kept_items: int
    waiting_options: int


def project(run: RunFolder, articles: int) -> Projection | None:
    """Scale up the build that is already in the folder. Loading is paid once, whatever the number of articles."""
    funnel = read_stored(run.root / "funnel.json", Funnel)
    spent = [sum(invocation.models.values(), Usage()) for invocation in run.invocations()]
    if funnel is None or not funnel.articles or not spent:
        return None
    scale = articles / funnel.articles
    working = sum(usage.seconds - usage.load_seconds for usage in spent)
    waiting = sum(subset.options["waiting"] for subset in funnel.subsets.values())
    hours = (working * scale + max(usage.load_seconds for usage in spent)) / 3600
    return Projection(funnel.articles, hours, round(funnel.kept * scale), round(waiting * scale))


def weights_gb(spec: ModelSpec) -> float | None:
    """From the hub's listing, or from files already here. None if neither can be had."""
    from huggingface_hub import HfApi, try_to_load_from_cache

    folder = Path(spec.model)
    sizes: dict[str, int] = {}
    if not folder.is_dir():
        try:
            listing = HfApi().model_info(spec.model, revision=spec.revision, files_metadata=True, timeout=10)
            sizes = {file.rfilename: file.size or 0 for file in listing.siblings or []}
        except Exception:  # offline, or a mirror that serves files only
            cached = try_to_load_from_cache(spec.model, "config.json", revision=spec.revision)
            folder = Path(cached).parent if isinstance(cached, str) else folder
    if not any(sizes.values()) and folder.is_dir():
        sizes = {file.name: file.stat().st_size for file in folder.iterdir() if file.is_file()}
    # Some repositories hold the same weights again, as `consolidated` files or in subfolders.
    total = sum(size for name, size in sizes.items() if name.startswith("model") and name.endswith(".safetensors"))
    return total * _BYTES_LEFT.get(spec.quantization or "", 1) / 1e9 or None


def memory_fault(name: str, spec: ModelSpec, weights: float | None, gpu_gb: float | None) -> str | None:
    if not (weights and gpu_gb and spec.gpu_count):
        return None
    room = spec.gpu_count * gpu_gb * float(str(spec.engine_args.get("gpu_memory_utilization", 0.9)))
    if weights + 2 <= room:  # and some for the KV cache
        return None
    return (
        f"models.{name}: {weights:.0f} GB of weights do not fit the {room:.0f} GB that it may use; "
        "raise `gpus` or quantise"
    )
