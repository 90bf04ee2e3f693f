"""The records of `score --json` and scores.json. docs/scores.md says what each field means."""

from pydantic import BaseModel

from epiqal.stored import FORMAT_VERSION

Interval = tuple[float, float]


class Means(BaseModel):
    """Over `n` scored replies. The means are null with no reply, and the intervals with under two articles."""

    n: int
    f1: float | None = None
    em: float | None = None
    f1_interval: Interval | None = None
    em_interval: Interval | None = None


class Difference(BaseModel):
    """One run less another, on the items scored in both. The wins, the losses and the test are of exact match."""

    n: int
    f1: float
    em: float
    f1_interval: Interval | None
    em_interval: Interval | None
    wins: int
    losses: int
    p: float
    p_corrected: float


class Standing(BaseModel):
    """A model's place, on the `n` items that every ranked model was scored on."""

    n: int
    em: float
    rank: int  # one more than the number of models shown to be better
    groups: list[str]  # two models that share a letter could not be told apart
    against: dict[str, Difference]


class Selection(BaseModel):
    """Over the replies that could be read: the mean options picked and correct, and how often the first is more."""

    picked: float
    correct: float
    over: float


class Fooled(BaseModel):
    offered: int
    picked: int
    interval: Interval | None


class Score(Means):
    """A model's result on one subset, with or without chain of thought."""

    format_version: int = FORMAT_VERSION
    model: str
    cot: bool
    subset: str | None
    round: int | None = None
    counts: dict[str, int]
    marks: list[str] = []
    roles: list[str] = []
    gap: float | None = None
    selection: Selection | None = None
    standing: Standing | None = None
    cot_effect: Difference | None = None
    guessing: dict[str, Means] = {}
    breakdowns: dict[str, dict[str, Means]] = {}
    distractors: dict[str, Fooled] = {}
