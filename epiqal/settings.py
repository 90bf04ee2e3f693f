"""What a config holds. docs/configuration.md says what each key means."""

from fractions import Fraction
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from epiqal.engines.spec import ModelSpec, Place, Settings
from epiqal.stored import FORMAT_VERSION, FormatVersion

SubsetName = Literal["A", "B", "C"]
Share = Annotated[float, Field(ge=0, le=1)]
MAX_OPTIONS = 12


def exact(share: float) -> Fraction:
    """The fraction that was written: 0.7 is 7/10, which the nearest float is not."""
    return Fraction(str(share))


def _no_repeats(names: list[Any]) -> list[Any]:
    if repeated := [name for name in names if names.count(name) > 1]:
        raise ValueError(f"{repeated[0]} is listed twice")
    return names


def _listed(value: Any) -> Any:
    return [part.strip() for part in value.split(",")] if isinstance(value, str) else value


Names = Annotated[list[str], BeforeValidator(_listed), AfterValidator(_no_repeats)]
Files = Annotated[list[Place], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]


class Generation(Settings):
    models: Names = []
    style: Literal["direct", "guided"] = "direct"
    items_per_article: int = Field(1, ge=1, le=50)
    temperature: float = Field(0, ge=0)
    attempts: int = Field(3, ge=1, le=10)
    taxonomy: Place | None = None
    topic_shortlist: int = Field(5, ge=1, le=26)


class AnswerMix(Settings):
    none: Share = 0.1
    one: Share = 0.55
    several: Share = 0.35

    @model_validator(mode="after")
    def _adds_up(self) -> Self:
        if abs(self.none + self.one + self.several - 1) > 1e-6:
            raise ValueError("none, one and several must add up to 1")
        return self


class Options(Settings):
    count: int = Field(4, ge=2, le=MAX_OPTIONS)
    minimum: int = Field(3, ge=2)
    answer_mix: AnswerMix = AnswerMix()
    spare_correct: int = Field(2, ge=0, le=8)
    spare_distractors: int = Field(4, ge=0, le=12)
    balance_length: bool = True

    @model_validator(mode="after")
    def _has_room(self) -> Self:
        if self.minimum > self.count:
            raise ValueError("`minimum` is above `count`")
        if self.answer_mix.several and self.count < 3:
            raise ValueError("an item with several correct options needs a `count` of 3 or more")
        return self


class Checking(Settings):
    models: Names = []
    check: Literal["both", "blind", "labelled"] = "both"
    votes: int = Field(3, ge=1, le=16)
    temperature: float = Field(1, ge=0)
    reject_below: Share = 0.7
    accept_above: Share = Field(0.8, lt=1)
    early_stop: bool = True

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.reject_below > self.accept_above:
            raise ValueError("`reject_below` is above `accept_above`")
        return self


class Knowledge(Settings):
    graphs: Files = []
    mention_model: str | None = "urchade/gliner_large-v2.1"
    mention_threshold: Share = 0.5
    encoder: str | None = "cambridgeltl/SapBERT-from-PubMedBERT-fulltext"
    pooling: Literal["first", "mean"] = "first"
    link_threshold: Share = 0.9
    max_diseases: int = Field(3, ge=1)
    max_triples: int = Field(30, ge=1)


class Wikipedia(Settings):
    contact: str = Field(pattern=r"^[ -~]{3,200}$")
    url: Place = Field("https://en.wikipedia.org/w/api.php", pattern=r"^https?://")


class Difficulty(Settings):
    models: Names = []
    alpha: Share = 0.7
    threshold: Share = 0.25
    early_stop: bool = True
    rounds: int = Field(3, ge=0, le=10)
    snippets: int = Field(6, ge=1)
    glossaries: Files = []
    wikipedia: Wikipedia | None = None


class Evaluation(Settings):
    models: Names = []
    temperature: float = Field(0.3, ge=0)
    chain_of_thought: Literal["both", "with", "without"] = "both"
    stem_versions: bool = False
    shots: int = Field(0, ge=0, le=16)


class Training(Settings):
    model: str | None = None
    workers: int = Field(1, ge=1)
    strategy: Literal["ddp", "zero2", "zero3"] = "ddp"
    precision: Literal["auto", "bfloat16", "float32"] = "auto"
    gradient_checkpointing: bool = True
    document_tokens: int = Field(4096, ge=32)
    epochs: int = Field(3, ge=1, le=1000)
    batch_size: int = Field(16, ge=1)
    learning_rate: float = Field(2e-4, gt=0)
    lora_rank: int = Field(16, ge=1, le=256)
    validation_share: float = Field(0.15, gt=0, lt=0.5)
    test_share: float = Field(0.15, gt=0, lt=0.5)
    checkpoint_steps: int = Field(50, ge=1)
    merge: bool = False

    @property
    def accumulation(self) -> int:
        """How many items each worker reads, one at a time, for a step."""
        return -(-self.batch_size // self.workers)


class Config(Settings):
    format_version: FormatVersion = FORMAT_VERSION
    seed: int = 0
    subsets: Annotated[list[SubsetName], BeforeValidator(_listed), AfterValidator(_no_repeats)] = Field(
        ["A", "B", "C"], min_length=1
    )
    max_document_tokens: int | None = Field(None, ge=100)
    articles_per_shard: int = Field(64, ge=1)
    prompts: Place | None = None
    overrides: Place | None = None
    models: dict[str, ModelSpec] = {}
    generation: Generation = Generation()
    options: Options = Options()
    checking: Checking = Checking()
    knowledge: Knowledge = Knowledge()
    difficulty: Difficulty = Difficulty()
    evaluation: Evaluation = Evaluation()
    training: Training = Training()
