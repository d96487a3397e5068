"""From the probability that a policy gives its answer, to the chance that the answer is right."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field
from scipy.optimize import minimize
from scipy.special import expit

from vsrl.agent.card import CARD, card_of
from vsrl.eval.compare import outcomes_in
from vsrl.eval.report import wilson_interval
from vsrl.eval.results import REPORT, SCORES
from vsrl.support import read_json, read_jsonl, validate, write_json

LEAST_ANSWERS = 20  # with fewer, the share that is right is not known to within 20 points
THRESHOLDS = (0, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95)
MOST_LOG_ODDS = 10  # a log-probability may be rounded to 0, whose odds have no end
DIGITS = 3


class Threshold(BaseModel):
    """Of the held-out tasks whose confidence was at least so high."""

    confidence: float
    tasks: int
    right: float
    ci95: tuple[float, float]


class Calibration(BaseModel):
    """Platt scaling: a logistic regression on the log-odds of the answer."""

    model_config = ConfigDict(allow_inf_nan=False)

    slope: float = Field(ge=0)
    intercept: float
    thresholds: list[Threshold] = []

    def confidence(self, logprob: float) -> float:
        return round(float(expit(self.slope * _log_odds(logprob) + self.intercept)), DIGITS)

    @classmethod
    def fitted(cls, logprobs: Sequence[float], rights: Sequence[float]) -> Self:
        """With Platt's softened targets, so that a few answers that are all right do not give certainty."""
        odds = np.array([_log_odds(logprob) for logprob in logprobs])
        right, wrong = sum(rights), len(rights) - sum(rights)
        targets = np.where(rights, (right + 1) / (right + 2), 1 / (wrong + 2))

        def loss(line: np.ndarray) -> float:
            logits = line[0] * odds + line[1]
            return float(np.sum(np.logaddexp(0, logits) - targets * logits))

        slope, intercept = minimize(loss, [0, 0], bounds=[(0, None), (None, None)]).x
        return cls(slope=slope, intercept=intercept)


def calibrate(evaluation: Path, export: Path) -> Calibration | None:
    """Store in the export's card what its policy's evaluation on held-out tasks says of its confidence.

    If that has too few answers, or is missing, the export is left with no calibration.
    """
    calibration = calibration_from(evaluation) if (evaluation / REPORT).exists() else None
    store_calibration(export, calibration)
    return calibration


def calibration_from(evaluation: Path) -> Calibration | None:
    if not read_json(evaluation / REPORT).get("held_out"):
        return None
    logprobs = {row["id"]: row.get("logprob") for _, row in read_jsonl(evaluation / SCORES)}
    graded = [(logprobs[id], right) for id, (_, right) in outcomes_in(evaluation).items() if right is not None]
    answered = [pair for pair in graded if pair[0] is not None]
    if len(answered) < LEAST_ANSWERS:
        return None
    calibration = Calibration.fitted(*zip(*answered, strict=True))
    sure = [(0 if logprob is None else calibration.confidence(logprob), right) for logprob, right in graded]
    for least in THRESHOLDS:
        if rights := [right for confidence, right in sure if confidence >= least]:
            right, tasks = int(sum(rights)), len(rights)
            interval = wilson_interval(right, tasks)
            calibration.thresholds.append(Threshold(confidence=least, tasks=tasks, right=right / tasks, ci95=interval))
    return calibration


def stored_calibration(model: str) -> Calibration | None:
    card = card_of(model)
    stored = read_json(card).get("calibration") if card else None
    return validate(Calibration, stored, f"{card}: calibration") if stored else None


def store_calibration(export: Path, calibration: Calibration | None) -> None:
    """In the card, which is written anew with any new weights, so it never outlives those that it is for."""
    card = {key: value for key, value in read_json(export / CARD).items() if key != "calibration"}
    write_json(export / CARD, card | ({"calibration": calibration.model_dump(mode="json")} if calibration else {}))


def _log_odds(logprob: float) -> float:
    doubt = -math.expm1(logprob)
    return max(min(logprob - math.log(doubt), MOST_LOG_ODDS), -MOST_LOG_ODDS) if doubt > 0 else MOST_LOG_ODDS
