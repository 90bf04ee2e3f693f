"""The classes and topics that steer subsets A and B."""

from dataclasses import dataclass

from pydantic import RootModel

from epiqal.config import DATA
from epiqal.errors import UserError
from epiqal.storage import Location
from epiqal.textfiles import read_yaml, validated


@dataclass(frozen=True)
class Topic:
    name: str
    topic_class: str
    description: str


def load_taxonomy(file: str | None = None) -> list[Topic]:
    """A taxonomy maps each class to its topics, and each topic to its description."""
    location = Location.of(file or DATA / "taxonomy.yaml")
    classes = validated(RootModel[dict[str, dict[str, str]]], read_yaml(location), f"{location} (class: topic: text)")
    topics = [
        Topic(name, topic_class, description)
        for topic_class, described in classes.root.items()
        for name, description in described.items()
    ]
    if not topics:
        raise UserError(f"{location}: there is no topic in it")
    return topics
