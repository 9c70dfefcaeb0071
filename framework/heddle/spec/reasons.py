"""The scheduler's reasons as flaws of a job file, so that each is reported with the line that caused it."""

from heddle import words
from heddle.core.values.job_spec import JobSpec
from heddle.core.values.reasons import Code, Reason
from heddle.spec.problems import Flaw

# The reasons that no amount of waiting ends.
DEAD_ENDS = (Code.NEVER_FITS, Code.NO_MATCHING_NODE, Code.GANG_TOO_BIG, Code.OVER_QUEUE_MAX)

_JOB_KEYS = {Code.MAX_PRIORITY: "priority", Code.GANG_TOO_BIG: "gang", Code.OVER_QUEUE_MAX: "gang"}
_GROUP_KEYS = {Code.LABEL_DENIED: ("label",), Code.NO_MATCHING_NODE: ()}


def flaw_of(reason: Reason, job: JobSpec) -> Flaw:
    """Returns the reason's sentence, at the key of the job file that it is about."""
    sentence = words.explain(reason, 0.0)
    names = [group.name for group in job.groups]
    if reason.group in names:
        return Flaw(("tasks", names.index(reason.group), *_GROUP_KEYS.get(reason.code, ("resources",))), sentence)
    return Flaw((_JOB_KEYS.get(reason.code, "queue"),), sentence)
