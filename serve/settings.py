"""The server's settings: the `args` of a Serve config file, or `epiqal serve --set`."""

import hashlib
import os
import re
from typing import Any, Self

from pydantic import Field, JsonValue, model_validator

from epiqal.adapter_info import INFO_FILE, AdapterInfo, read_info
from epiqal.engines.loading import Model, pin
from epiqal.engines.spec import ModelSpec, Settings
from epiqal.errors import UserError
from epiqal.storage import Location
from epiqal.textfiles import validated
from serve.schemas import MAX_CASES

TOKEN_VARIABLE = "EPIQAL_SERVE_TOKEN"


class ServeSettings(Settings):
    adapter: str
    no_token: bool = False
    base: dict[str, JsonValue] = {}  # a model's keys, as in a config
    min_replicas: int = Field(1, ge=1)
    max_replicas: int = Field(4, ge=1)
    batch_size: int = Field(8, ge=1)
    max_pending: int = Field(128, ge=MAX_CASES)
    timeout_seconds: float = Field(120, gt=0)

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.min_replicas > self.max_replicas:
            raise ValueError("`min_replicas` is above `max_replicas`")
        return self

    def info(self) -> AdapterInfo:
        folder = Location.of(self.adapter)
        if (info := read_info(folder)) is None:
            raise UserError(f"{folder} holds no {INFO_FILE}: give the folder that `epiqal train evaluator` wrote")
        if info.task != "evaluator":
            raise UserError(f"{folder} is a {info.task}, and only an evaluator can be served")
        return info

    def evaluator(self, *, has_gpu: bool) -> Model:
        info = self.info()
        usual: dict[str, Any] = {"model": info.base_model, "context_tokens": info.context_tokens}
        usual["engine"] = "vllm" if has_gpu else "transformers"
        spec = validated(ModelSpec, usual | self.base | {"adapter": self.adapter}, "base")
        return pin(Location.of(self.adapter).name, spec)

    def token_hash(self) -> bytes | None:
        """Only this leaves the process, since Ray stores what a deployment is given."""
        if self.no_token:
            return None
        token = os.environ.get(TOKEN_VARIABLE, "").strip()
        if not re.fullmatch(r"[!-~]{16,}", token):
            raise UserError(
                f"set {TOKEN_VARIABLE} to a secret of 16 or more ASCII characters with no spaces. To let anyone who "
                "can reach the address use it, pass --no-token (in a Serve config file, `no_token: true`)."
            )
        return hashlib.sha256(token.encode()).digest()
