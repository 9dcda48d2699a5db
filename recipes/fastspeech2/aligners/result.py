"""What every aligner gives."""

from collections.abc import Sequence

import numpy as np

from oarlock.worker import Array, BadRecord, Computed

from ..text.phones import PAUSES, SILENCE

DOUBTFUL = 0.5  # each aligner's confidence is scaled so that wrong transcripts fall below this


def aligned(phones: Sequence[str], bounds: Array, confidence: float | None) -> Computed:
    """Facts: `phones`; their `bounds` in seconds, one more; and the `confidence`, from 0 to 1.

    The outer silence is cut, and pauses in a row become one.
    """
    names = [SILENCE if phone in PAUSES else phone for phone in phones]
    speech = [number for number, name in enumerate(names) if name != SILENCE]
    kept = [
        number
        for number in range(speech[0], speech[-1] + 1)
        if not names[number] == names[number - 1] == SILENCE
    ]
    return Computed(
        {
            "phones": [names[number] for number in kept],
            "bounds": bounds[[*kept, speech[-1] + 1]].round(5).tolist(),
            "confidence": confidence and round(float(np.clip(confidence, 0, 1)), 2),
        }
    )


def misaligned() -> BadRecord:
    message = "the text could not be matched to the recording"
    return BadRecord("misaligned", message, "Listen to the clip and correct its text.")
