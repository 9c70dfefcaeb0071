"""The core's reasons as sentences."""

from heddle.core.values.endings import Ending
from heddle.core.values.reasons import Reason
from heddle.core.values.waits import Wait
from heddle.words import endings, refusals, waiting


def explain(reason: Reason, now: float) -> str:
    if isinstance(reason, Wait):
        return waiting.sentence(reason, now)
    return endings.sentence(reason) if isinstance(reason, Ending) else refusals.sentence(reason)
