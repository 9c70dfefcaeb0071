"""Values to store: plain ones, and ones in which no field is at its default."""

from heddle.core.values.commands import Decision
from heddle.core.values.indexes import Indexes
from heddle.core.values.job_spec import (
    Constraint,
    Dependency,
    GangSpec,
    GroupSpec,
    Item,
    JobSpec,
    NotifySpec,
    Port,
    Preference,
    QueueSizing,
    Step,
    User,
)
from heddle.core.values.reasons import Code
from heddle.core.values.records import (
    AttemptRecord,
    AttemptState,
    FlatReason,
    GroupLimits,
    JobRecord,
    JobState,
    Level,
    Outcome,
    Report,
)
from heddle.store.values import Marks
from heddle.store.writer import Batch, Submission

ONE_CPU = {"cpus": 1000, "mem": 128_000}
MARKS = Marks(clock=100.0, last_job=3, framework_id="f-1", framework_removed=False)


def spec(name="plain", count=1):
    return JobSpec(name, (GroupSpec("g", ONE_CPU, (Step("main", "true"),), count=count),))


def job(job_id="j-1", user="u1", queue="root.default", submitted=1.0, count=1, **fields):
    return JobRecord(job_id, spec(count=count), User(user), queue, 0, submitted, **fields)


def attempt(job_id="j-1", index=0, number=1, launched=2.0, **fields):
    attempt_id = f"{job_id}.0.{index}.{number}"
    return AttemptRecord(attempt_id, job_id, 0, index, number, "a1", "n1", "n1:5051", None, launched, 0.5, **fields)


def ended(outcome, at=3.0):
    return {"state": AttemptState.ENDED, "outcome": outcome, "ended": at}


def commit(writer, new=(), changed=(), attempts=(), usage=(), progress=None, **batch):
    submissions = {each.id: Submission.of(each.user, each.spec, f"name: {each.spec.name}\r\n", None) for each in new}
    decision = Decision([], {each.id: each for each in (*new, *changed)}, {a.id: a for a in attempts}, list(usage))
    decision.progress = progress or {}
    writer.commit(decision, Batch(submissions, **batch), MARKS)


def full_job():
    prefer = Preference(("n1",), ("r1",), strict=True)
    group = GroupSpec(
        name="étape",
        resources={**ONE_CPU, "ports": 1000},
        processes=(Step("main", ("echo", "a b")), Step("proxy", "serve", {"A": "1"}, sidecar=True)),
        init=(Step("setup", "mkdir out"),),
        count=2,
        items=(Item({"PART": "a"}, prefer), Item()),
        env={"B": "100% 'quoted'"},
        fetch=("/opt/tool",),
        ports=(Port("http", "PORT"),),
        open_files=4096,
        prefer=prefer,
        constraints=(Constraint("os", ("bsd",), negated=True),),
        max_per_host=1,
        max_per_rack=2,
        label="",
        after=("g",),
        retries=2,
        restartable=False,
        time_limit=60.0,
        kill_grace=1.5,
        axes=({"SHARD": ("007", "008")},),
        outputs=("*.json",),
        inputs=("first",),
        allow_failures=1,
        max_parallel=2,
        secrets={"DB_PASSWORD": "warehouse"},
    )
    whole = JobSpec(
        name="全部",
        groups=(*spec().groups, group),
        queue="etl",
        env={"DATE": "2027-01-02"},
        secret_owners={"warehouse": "queue root.prod"},
        priority=0,
        gang=GangSpec(30.0, hard=False),
        shared_executor=True,
        lifetime=float("inf"),
        tags={"team": "a"},
        queue_sizing=QueueSizing({"cpus": 1}, {"cpus": 2}, 3),
        files=("etl.py",),
        file_set="ab" * 32,
        stop_on_failure=True,
        depends_on={"j-1": Dependency(allow_failure=True), "j-2": Dependency()},
        notify=NotifySpec("http://127.0.0.1:9/hook", ("killed",)),
    )
    amounts = {"a": 1}, {"b": 2}, {"c": 3}
    reason = FlatReason(Code.TASK_FAILED, "g", "root.q", "u1", "n1", ("x",), *amounts, 4, 5, 6.0, "d", ("j-0",), 7, 8.0)
    return JobRecord(
        id="j-full",
        spec=whole,
        user=User("zoë", ("g1", "g2"), admin=True),
        queue="root.prod.etl",
        priority=7,
        submitted=10.25,
        state=JobState.FAILED,
        started=11.0,
        ended=19.0,
        expires=99.0,
        max_kill_grace=300.0,
        ending=JobState.FAILED,
        reason=reason,
        queue_is_dynamic=True,
        queue_sizing=QueueSizing(max_running_jobs=2),
        home="root.old",
        labels=("gpu", ""),
        reserved_nodes=((1, "a1"),),
        preempting=((0, "a2", ("j-2",)),),
        collecting=True,
        first_since=11.0,
        yielding=True,
        gang_dissolved=True,
        placeholders_replaced=1,
        placeholders_timed_out=2,
        placeholders_lost=3,
        resource_seconds={"cpus": 7.5},
        held_by="u2",
        awaited=("j-2",),
        dependencies_met=10.6,
        released=10.75,
        reopened=10.5,
        retried=10.5,
        cancelled={1: Indexes.of([1])},
        limits={1: GroupLimits(90.0, None)},
    )


def full_attempt():
    record = attempt(
        "j-full",
        launched=11.0,
        unclaimed_cpus=10,
        started=12.0,
        stopping=Outcome.PREEMPTED,
        max_kill_grace=0.0,
        excused=True,
        report=Report.OUT_OF_MEMORY,
        exit_code=0,
        message="a NUL \0 and a stray byte \udc80",
        failed_step="main",
        rack="r1",
        stderr_tail="KeyError: 7\n",
        cpu_seconds=1.5,
        peak_mem=392.5,
        sandbox="/var/mesos/runs/1",
        made_way_for="j-2",
        drained="n1",
        borrowed_from=("j-3",),
        suspended_at=13.0,
        suspensions=((12.25, 12.5),),
        charged_since=14.0,
        final=True,
        retried=True,
        series=(7, 9),
        launched_with="j-full.0.3.1",
        **ended(Outcome.FAILED, 18.0),
    )
    record.locality = Level.RACK
    return record
