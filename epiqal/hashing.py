"""Hashes and random streams that are the same in every process and release."""

import hashlib
import json
import random

_JSON = json.JSONEncoder(sort_keys=True, separators=(",", ":"))


def digest(*parts: object, length: int = 16) -> str:
    """A hex digest of JSON-serialisable parts."""
    return hashlib.sha256(_JSON.encode(parts).encode()).hexdigest()[:length]


def seed_of(*parts: object) -> int:
    """A seed that fits the signed 32 bits that some servers ask for, with room to add a sample number."""
    return int(digest(*parts), 16) % 2**30


def random_of(*parts: object) -> random.Random:
    return random.Random(int(digest(*parts), 16))
