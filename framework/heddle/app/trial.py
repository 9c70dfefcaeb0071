"""Whether a config would admit a job. The answer is the real scheduler's: an empty one is given the job."""

from collections.abc import Iterator

from heddle import words
from heddle.core.scheduler import Scheduler
from heddle.core.values.events import Submit
from heddle.core.values.job_spec import JobSpec, User
from heddle.core.values.policy import PlacementRule, Policy, RuleKind
from heddle.core.values.reasons import Code, Reason, Refused
from heddle.spec.problems import Flaw, KeyPath

# Offline there is no token, so access lists can't be judged, and an admin passes them all.
_SOMEONE = User("submitter", admin=True)
_JOB_KEYS = {Code.MAX_PRIORITY: "priority", Code.GANG_TOO_BIG: "gang"}
_GROUP_KEYS = {Code.MAX_TASK: "resources", Code.LABEL_DENIED: "label"}


def depends_on_user(job: JobSpec, policy: Policy) -> bool:
    """Whether the job's queue could differ from one user to another."""
    for rule in policy.placement:
        if _is_personal(rule):
            return True
        if job.queue and rule.kind is RuleKind.PROVIDED:
            return False
    return False


def admission_flaws(job: JobSpec, policy: Policy) -> Iterator[Flaw]:
    try:
        Scheduler(policy).apply(0.0, Submit("trial", job, _SOMEONE))
    except Refused as refused:
        yield Flaw(_place_of(refused.reason, job), words.explain(refused.reason, 0.0))


def _is_personal(rule: PlacementRule) -> bool:
    by_user = rule.kind in (RuleKind.USER, RuleKind.GROUP, RuleKind.SECONDARY_GROUP) or rule.filter is not None
    return by_user or (rule.parent is not None and _is_personal(rule.parent))


def _place_of(reason: Reason, job: JobSpec) -> KeyPath:
    names = [group.name for group in job.groups]
    if reason.group in names:
        return ("tasks", names.index(reason.group), _GROUP_KEYS.get(reason.code, "resources"))
    return (_JOB_KEYS.get(reason.code, "queue"),)
