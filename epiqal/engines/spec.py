"""A model's entry in a config."""

import re
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import BaseModel, ConfigDict, Field, JsonValue, PlainSerializer, model_validator

BUILT_IN_ENGINES = {
    "vllm": "epiqal.engines.vllm_engine:VllmEngine",
    "transformers": "epiqal.engines.transformers_engine:TransformersEngine",
    "openai": "epiqal.engines.openai_engine:OpenAIEngine",
    "evaluator": "epiqal.engines.evaluator_endpoint:EvaluatorEndpoint",
}
_CALLED = ("openai", "evaluator")
_ONLY_FOR = {
    "base_url": _CALLED,
    "api_key_env": _CALLED,
    "concurrency": _CALLED,
    "retries": _CALLED,
    "timeout_seconds": _CALLED,
    "dtype": ("vllm", "transformers"),
    "quantization": ("vllm", "transformers"),
    "adapter": ("vllm", "transformers"),
}
_SECRET_ARGS = {"token", "hf_token", "use_auth_token", "api_key"}
_ADDRESSING = ("region", "endpoint_override", "scheme")  # any other parameter of a URI may be a secret


def _without_credentials(place: str) -> str:
    if "://" not in place:
        return place
    address, _, query = re.sub(r"://[^/@]*:[^@]*@", "://", place, count=1).partition("?")
    kept = "&".join(part for part in query.split("&") if part.partition("=")[0] in _ADDRESSING)
    return f"{address}?{kept}" if kept else address


# A path or URI. Configs are stored with the run and shown in its report.
Place = Annotated[str, PlainSerializer(_without_credentials, when_used="json")]


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)


class ReplyTokens(Settings):
    """The most tokens that a reply may take, by kind of call."""

    write: int = Field(1536, ge=1)
    reason: int = Field(160, ge=1)
    answer: int = Field(48, ge=1)
    chain_of_thought: int = Field(1024, ge=1)
    thinking: int = Field(4096, ge=0)  # added to every budget of a model that thinks


class ModelSpec(Settings):
    model: str = Field(min_length=1)
    engine: str = "vllm"
    revision: str | None = None
    adapter: Place | None = None
    dtype: Literal["auto", "float32", "bfloat16", "float16"] = "auto"
    quantization: str | None = None
    context_tokens: int | None = Field(None, ge=16)
    engine_args: dict[str, JsonValue] = {}

    gpus: int | None = Field(None, ge=0)
    cpus: int | None = Field(None, ge=1)
    articles_in_flight: int | None = Field(None, ge=1)

    reply_tokens: ReplyTokens = ReplyTokens()
    temperature: float | None = Field(None, ge=0)
    top_p: float | None = Field(None, gt=0, le=1)
    thinks: bool = False
    chat_template_args: dict[str, JsonValue] = {}

    base_url: str | None = None
    api_key_env: str | None = None
    concurrency: int = Field(8, ge=1)
    retries: int = Field(5, ge=0)
    timeout_seconds: float = Field(600, gt=0)

    @model_validator(mode="after")
    def _suits_its_engine(self) -> Self:
        faults = []
        if self.engine in BUILT_IN_ENGINES:
            faults += [
                f"`{key}` has no effect on the {self.engine} engine"
                for key, engines in _ONLY_FOR.items()
                if self.engine not in engines and getattr(self, key) != ModelSpec.model_fields[key].default
            ]
        elif not re.fullmatch(r"[\w.]+:\w+", self.engine):
            faults.append(f"engine `{self.engine}` is not one of {', '.join(BUILT_IN_ENGINES)}")
        if self.is_endpoint:
            if self.gpus:
                faults.append(f"the {self.engine} engine calls a server, so it has no use for `gpus`")
            url = urlsplit(self.base_url or "")
            if url.scheme not in ("http", "https") or not url.hostname:
                faults.append(f"the {self.engine} engine needs a `base_url` such as http://localhost:8000/v1")
            elif "@" in url.netloc or url.query:
                faults.append("`base_url` is stored with the run, so it may hold no credentials; use `api_key_env`")
        if self.api_key_env is not None and not re.fullmatch(r"[A-Z_][A-Z0-9_]*", self.api_key_env):
            faults.append("`api_key_env` is the upper-case name of an environment variable, not the key itself")
        if secrets := _SECRET_ARGS & self.engine_args.keys():
            faults.append(
                f"`engine_args` are stored with the run: replace `{min(secrets)}` by HF_TOKEN or `api_key_env`"
            )
        if self.engine == "transformers" and self.gpu_count > 1:
            faults.append("the transformers engine uses at most one GPU")
        if self.engine == "transformers" and self.quantization and (self.quantization != "int8" or self.gpu_count):
            faults.append("the only `quantization` of the transformers engine is int8, on a CPU")
        if faults:
            raise ValueError("; ".join(faults))
        return self

    @property
    def gpu_count(self) -> int:
        return int(self.engine == "vllm") if self.gpus is None else self.gpus

    @property
    def has_weights(self) -> bool:
        """Whether the model is loaded here, as opposed to called."""
        return self.engine in ("vllm", "transformers")

    @property
    def is_endpoint(self) -> bool:
        return self.engine in _CALLED

    @property
    def is_on_loopback(self) -> bool:
        """Whether it is a server that only the driver's own node can reach."""
        return urlsplit(self.base_url or "").hostname in ("localhost", "127.0.0.1", "::1")

    @property
    def article_window(self) -> int:
        """The most articles to work on at once. The transformers engine keeps one article's KV cache."""
        return self.articles_in_flight or {"transformers": 1, "vllm": 64}.get(self.engine, 16)

    @property
    def template_args(self) -> dict[str, Any]:
        """Some templates insert today's date, and some think unless told not to."""
        return {"date_string": "01 Jan 2025", "enable_thinking": self.thinks} | self.chat_template_args
