"""The record of a finished training, and the model card that is written from it."""

import re
from pathlib import Path

from jinja2 import Environment, StrictUndefined
from pydantic import BaseModel

from epiqal.adapter_info import AdapterInfo
from epiqal.settings import Training
from epiqal.training.held_out import Comparison, Figure
from epiqal.training.splits import Split, SplitSize


class Validation(BaseModel):
    step: int
    loss: float


class Trained(AdapterInfo):
    """All of epiqal.json."""

    seed: int
    settings: Training
    data: dict[Split, SplitSize]
    left_out: dict[str, int]
    validations: list[Validation]
    results: list[Comparison]
    versions: dict[str, str]

    @property
    def best(self) -> Validation:
        return min(self.validations, key=lambda validation: validation.loss)


def shown(figure: Figure, *, signed: bool = False) -> str:
    if figure.value is None:
        return "-"
    form = "+.3f" if signed else ".3f"
    ends = f" [{figure.interval[0]:{form}}, {figure.interval[1]:{form}}]" if figure.interval else ""
    return f"{figure.value:{form}}{ends}"


def model_card(trained: Trained) -> str:
    environment = Environment(undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    template = environment.from_string(Path(__file__).with_name("card.md.j2").read_text("utf-8"))
    on_hub = not Path(trained.base_model).is_absolute()
    base = trained.base_model if on_hub else Path(trained.base_model).name  # a card is published; a path is private
    return template.render(trained=trained, base=re.sub(r"[^\w./-]", "_", base), on_hub=on_hub, shown=shown) + "\n"
