"""Build a verified epidemiology benchmark from articles, and score language models on it.

The names in `__all__` are the public Python API. The modules behind them may change between releases.
"""

from epiqal.errors import EpiqalError, UserError
from epiqal.items import Item, load_benchmark
from epiqal.scoring import Score, score

__all__ = ["EpiqalError", "Item", "Score", "UserError", "load_benchmark", "score"]
