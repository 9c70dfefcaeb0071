"""Checks a history against the five laws of scheduling. It shares no code with the core, only the core's values."""

from tests.laws import law1_guarantees, law2_starvation, law3_idle_room, law4_victims, law5_reasons
from tests.laws.verdict import Verdict

LAWS = {1: law1_guarantees, 2: law2_starvation, 3: law3_idle_room, 4: law4_victims, 5: law5_reasons}


def check(history, seed=None, laws=LAWS):
    verdict = Verdict(seed)
    for number in laws:
        LAWS[number].check(history, verdict)
    return verdict
