"""The scheduler's reasons as flaws of a job file, so that each is reported with the line that caused it."""

from collections.abc import Iterable, Iterator

from heddle import words
from heddle.core.values import refusals
from heddle.core.values.job_spec import JobSpec
from heddle.core.values.reasons import Code, Reason, group_of
from heddle.spec.document import Document
from heddle.spec.problems import Flaw

# The reasons that no amount of waiting ends.
DEAD_ENDS = (Code.NEVER_FITS, Code.NO_MATCHING_NODE, Code.GANG_TOO_BIG, Code.OVER_QUEUE_MAX)

_JOB_KEYS = {
    Code.MAX_PRIORITY: "priority",
    Code.GANG_TOO_BIG: "gang",
    Code.OVER_QUEUE_MAX: "gang",
    Code.DEPENDENCY_FAILED: "depends_on",
}
_GROUP_KEYS = {Code.LABEL_DENIED: ("label",), Code.NO_MATCHING_NODE: (), Code.GRACE_CUT: ("kill_grace",)}


def warnings_of(reasons: Iterable[Reason], job: JobSpec, document: Document) -> Iterator[Flaw]:
    """Yields the reasons as flaws, leaving out those about a grace that the file doesn't ask for."""
    typed = {group.name for group, own in zip(job.groups, document.data["tasks"], strict=True) if "kill_grace" in own}
    return (flaw_of(each, job) for each in reasons if not isinstance(each, refusals.GraceCut) or each.group in typed)


def flaw_of(reason: Reason, job: JobSpec) -> Flaw:
    """Returns the reason's sentence, at the key of the job file that it is about."""
    sentence = words.explain(reason, 0.0)
    names = [group.name for group in job.groups]
    if (group := group_of(reason)) in names:
        return Flaw(("tasks", names.index(group), *_GROUP_KEYS.get(reason.code, ("resources",))), sentence)
    return Flaw((_JOB_KEYS.get(reason.code, "queue"),), sentence)
