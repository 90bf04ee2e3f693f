"""Fit the evaluator's calibration, and measure how well probabilities match labels."""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import log_expit
from scipy.stats import rankdata

from epiqal.adapter_info import Calibration
from epiqal.evaluator import THRESHOLD

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
_LEAST_SLOPE = 1e-3  # above zero, so that calibration never reorders the options
_BINS = 10


def fit_calibration(log_odds: Floats, correct: Flags) -> Calibration:
    """Platt scaling. His targets stop short of 0 and 1, so a few separable options do not make it certain."""
    targets = np.where(correct, (correct.sum() + 1) / (correct.sum() + 2), 1 / ((~correct).sum() + 2))
    centre = log_odds.mean()

    def loss(fitted: Floats) -> float:
        scaled = fitted[0] * (log_odds - centre) + fitted[1]
        return float(-(targets * log_expit(scaled) + (1 - targets) * log_expit(-scaled)).mean())

    slope, offset = minimize(loss, np.array([1.0, 0.0]), bounds=[(_LEAST_SLOPE, 100), (None, None)]).x
    return Calibration(slope=slope, intercept=offset - slope * centre)


def auroc(scores: Floats, correct: Flags) -> float | None:
    """The chance that a correct option outranks a wrong one; ties count half."""
    positives, negatives = int(correct.sum()), int((~correct).sum())
    if not positives or not negatives:
        return None
    return float((rankdata(scores)[correct].sum() - positives * (positives + 1) / 2) / (positives * negatives))


def balanced_accuracy(probabilities: Floats, correct: Flags) -> float | None:
    if correct.all() or not correct.any():
        return None
    said = probabilities >= THRESHOLD
    return float((said[correct].mean() + (~said[~correct]).mean()) / 2)


def calibration_error(probabilities: Floats, correct: Flags) -> float | None:
    """The expected calibration error, over ten bins of equal width."""
    bins = np.minimum((probabilities * _BINS).astype(int), _BINS - 1)
    return float(np.abs(np.bincount(bins, probabilities - correct)).sum() / len(bins)) if len(bins) else None


def agreement(probabilities: Floats, correct: Flags) -> float | None:
    return float(((probabilities >= THRESHOLD) == correct).mean()) if len(correct) else None
