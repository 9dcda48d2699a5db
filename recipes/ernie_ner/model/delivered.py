"""Load a delivered tagger in Paddle, for predicting and exporting."""

from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from oarlock.worker import Context, Refused, ernie, error, load_weights, read_json

from .. import scoring
from ..prediction import EntityPredictor
from . import checkpoint
from .calibration import Calibration
from .tagger import Tagger

SETTINGS_FILE = "oarlock.json"


class Delivered(NamedTuple):
    model: Any
    predictor: EntityPredictor


def load(folder: Path, context: Context) -> Delivered:
    """It is loaded once, and kept for later calls."""
    return context.load_once(folder, partial(_load, folder, context))


def _load(folder: Path, context: Context) -> Delivered:
    settings = read_json(folder / SETTINGS_FILE)
    tuned = checkpoint.read("", folder, context.report)
    if "classifier.weight" not in tuned.tensors:  # as a base it would get a new one
        message = "the model has no head: classifier.weight is missing"
        raise Refused(error("missing-tensor", message, "Restore the folder.", tuned.files[0]))
    loaded = ernie.load(tuned, checkpoint.ARCHITECTURE, tuned.labels, lambda _: None)
    load_weights(loaded.model, loaded.weights)
    fast = ernie.inference_if_wanted(loaded.model, context)
    tagger = Tagger(loaded.tokenizer, settings["max_length"], settings["overlap"], inference=fast)
    calibration = Calibration(**settings.get("calibration", {}))
    context.report(*scoring.rough_scores(calibration))
    predictor = EntityPredictor(
        tuned.labels,
        loaded.tokenizer,
        settings.get("by_character", False),
        settings.get("by_digit", False),
        tagger.windows,
        partial(tagger.infer, loaded.model),
        calibration,
    )
    return Delivered(loaded.model, predictor)
