"""Why a job waits. A sentence says what stops it, with numbers, and what would free it."""

from collections.abc import Sequence

from heddle.core.values import waits
from heddle.core.values.job_spec import RUNS_IMAGES
from heddle.core.values.reasons import Code
from heddle.core.values.records import RESTORE, Level
from heddle.quantities import amounts, duration
from heddle.words.phrases import counted, listed, named

LIMITS = {Code.QUEUE_MAX: "maximum", Code.USER_LIMIT: "user limit", Code.USER_CAP: "cap", Code.GROUP_CAP: "cap"}
IMAGE_FLAGS = (
    " To run images, an agent needs --launcher=linux, --image_providers=docker and the isolators filesystem/linux and"
    " docker/runtime, and must show Heddle its flags. If its API wants a login, it needs --authenticate_http_executors."
)


def sentence(r: waits.Wait, now: float) -> str:
    if isinstance(r, waits.Hopeless):
        return _hopeless(r)
    if isinstance(r, waits.UnderLimit):
        return _under_limit(r, now)
    if isinstance(r, waits.NotYet):
        return _not_yet(r, now)
    if isinstance(r, waits.UnderWay):
        return _under_way(r, now)
    return _in_line(r, now) if isinstance(r, waits.InLine) else _for_room(r, now)


def _hopeless(r: waits.Hopeless) -> str:
    match r:
        case waits.NeverFits():
            fix = "Ask for less, or add a larger node"
            if r.absent:
                fix = f"No node has any {listed(r.absent)}: check the name"
            return (
                f"A task of {r.group} can never fit: it needs {amounts(r.needed)}, and the largest node, {r.host}, "
                f"has {amounts(r.available)}. {fix}."
            )
        case waits.NoMatchingNode():
            if not r.requirements:
                return f"The cluster has no node that {r.group} may use. It goes on when an agent joins."
            return (
                f"No node matches what {r.group} requires ({listed(r.requirements)}). Relax that, or add such a node."
                + (IMAGE_FLAGS if str(RUNS_IMAGES) in r.requirements else "")
            )
        case waits.GangTooBig():
            return (
                f"The gang can never fit: it needs {amounts(r.needed)} at once, and the cluster's nodes can't hold "
                f"its {counted(r.gang_size, 'member')}. Placed one by one, they run out of room after {r.would_fit}. "
                "It holds nothing. Ask for less, or add nodes."
            )
        case waits.OverMax():
            other_ways = "" if r.owner == waits.Owner("root") else ", use another queue or raise the maximum"
            return (
                f"{_capital(_asker(r.group))} needs {amounts(r.needed)}, so it can never fit: "
                f"the maximum of {named(r.owner)} is {amounts(r.limit)}. Ask for less{other_ways}."
            )


def _under_limit(r: waits.UnderLimit, now: float) -> str:
    match r:
        case waits.AtLimit(code=Code.CANNOT_BORROW):
            return _cannot_borrow(r)
        case waits.AtLimit():
            owner = _capital(named(r.shortage.owner))
            then = "It goes on when running tasks end" if r.preempts_at is None else _prospect(r.preempts_at, now)
            return f"{owner} is at its {LIMITS[r.code]} of {_figures(r)}. {then}."
        case waits.MaxRunningJobs():
            place = "Try again when one has ended."
            if r.place_in_line:
                place = f"This job is number {r.place_in_line} in line for a slot."
            return f"max_running_jobs of {named(r.owner)} is {r.maximum}, with {r.running} running. {place}"
        case waits.SpreadLimit():
            return (
                f"{r.group} allows {counted(r.maximum, 'task')} per {r.per}, and each {r.per} with room has that many. "
                "It goes on when one of them ends."
            )


def _not_yet(r: waits.NotYet, now: float) -> str:
    match r:
        case waits.Held() if r.user == RESTORE:
            return (
                "The job was unfinished in a restored backup, so its tasks may have run since. It starts none until "
                "`heddle release`. If its work is done, `heddle kill` it."
            )
        case waits.Held():
            return f"The job is held by {r.user}, and starts no task until `heddle release`."
        case waits.Dependency():
            return (
                f"The job depends on {listed(r.jobs, r.total)}, which {'has' if r.total == 1 else 'have'} "
                "not ended yet. It holds no room until then."
            )
        case waits.MaxParallel():
            return (
                f"{r.group} is at its max_parallel of {r.maximum}, with {counted(r.tasks, 'task')} waiting. "
                "It goes on as its tasks end, and `heddle update` changes the limit."
            )
        case waits.After():
            return f"{r.group} runs after {listed(r.groups)}, with {counted(r.unfinished, 'task')} still to succeed."
        case waits.Backoff():
            return f"{r.group} has {counted(r.tasks, 'task')} in backoff. The next retry is in {_to(r.retry_at, now)}."
        case waits.Locality():
            waiting = f"Tasks of {r.group} wait for locality: they want room on {listed(r.places, r.total)}."
            if r.relaxes_at is None:
                return f"{waiting} They are strict, and take nothing else."
            further = "the same rack" if r.relaxes_to is Level.RACK else "any node"
            return f"{waiting} In {_to(r.relaxes_at, now)} they will take {further}."
        case waits.RetryElsewhere():
            return f"A task of {r.group} has failed on {r.host}, so its retry waits for another node."
        case waits.GangRestarting():
            if r.retry_at is None:
                return f"The gang lost a member. It starts again once the other {r.running} have stopped."
            return f"The gang lost a member, and starts again in {_to(r.retry_at, now)}."


def _under_way(r: waits.UnderWay, now: float) -> str:
    match r:
        case waits.Reserved():
            return _reserved(r, now)
        case waits.GangCollecting():
            return _collecting(r, now)
        case waits.GangPacking():
            return (
                f"Heddle is still searching for a way to fit the gang's {counted(r.gang_size, 'member')}, which "
                "differ, on the nodes. If this lasts, they fit only just or not at all: ask for less, or add nodes."
            )
        case waits.InSeries():
            return (
                f"{r.group} has {counted(r.tasks, 'task')} in series, behind those that run. Some may be done already: "
                "an executor reports on a series within a second of its start."
            )
        case waits.Fetching():
            tasks = counted(r.tasks, "task")
            return f"{r.group} has {tasks} fetching files, as on {r.host}. Each starts when it has them all."
        case waits.Suspended():
            return (
                f"{r.group} has {counted(r.tasks, 'task')} suspended for job {listed(r.jobs)}, as on {r.host}. "
                "Each resumes when CPU comes free on its node."
            )
        case waits.Unreachable():
            return (
                f"{r.group} has {counted(r.tasks, 'task')} on an unreachable agent, such as {r.host}. "
                f"Unless it comes back, the first is given up in {_to(r.given_up_at, now)}."
            )


def _in_line(r: waits.InLine, now: float) -> str:
    match r:
        case waits.OtherQueuesFirst():
            held = ", counting room that is held for waiting jobs" if r.counts_held else ""
            return (
                f"Other queues go first: {r.queue} {_load(r.load)}, and {r.rival} {_load(r.rival_load)}{held}. "
                "The next room goes to the one that is furthest behind."
            )
        case waits.JobsAhead():
            fix = "The queue serves its users by their use" if r.fair else "A higher priority would move it up"
            return f"{r.queue} has {counted(r.total, 'job')} ahead of this one: {listed(r.jobs, r.total)}. {fix}."
        case waits.GangAhead():
            ahead = f"The gang doesn't fit the free room, and job {r.job} is collecting room first."
            if r.starts_by is None:
                return f"{ahead} Gangs that need the same nodes take turns."
            return f"{ahead} That one starts within {_to(r.starts_by, now)}."
        case waits.GuaranteesFirst():
            return (
                f"Work within other queues' guarantees has taken room that {r.group or 'the gang'} held, because "
                f"{r.queue} is not guaranteed that much. It starts when those queues leave enough unused."
            )
        case waits.GuaranteeFull():
            return (
                f"Work within other queues' guarantees runs in room that {r.group or 'the gang'} holds. It can take "
                f"that back once it fits the guarantee of {r.queue}, for which it may preempt later jobs there."
            )
        case waits.RoomHeld():
            return _room_held(r, now)
        case waits.ResumingFirst():
            return (
                f"Queue {r.queue} has tasks suspended on the nodes that {r.group} could use, such as {r.host}. "
                "It starts nothing there until they have resumed."
            )
        case waits.ShortestFirst():
            expected = "this one has no time_limit, and its user no run times yet"
            if r.run_time is not None:
                expected = f"expects this one to run for {duration(r.run_time)}"
            return (
                f"{r.queue} starts the shortest jobs first, and {expected}. "
                f"In {_to(r.by_age_at, now)} it goes by its age, ahead of those."
            )
        case waits.ExpectedStart():
            return (
                f"By the time limits of the tasks before it, {r.group or 'the gang'} is expected to start in "
                f"{_to(r.starts_at, now)}. That is not a promise: other work may go first."
            )


def _for_room(r: waits.ForRoom, now: float) -> str:
    match r:
        case waits.NoRoom():
            return (
                f"No node has room: a task of {r.group} needs {amounts(r.needed)}, and the nearest, {r.host}, "
                f"has {amounts(r.available)} free. {_prospect(r.preempts_at, now)}."
            )
        case waits.NoRoomForGang():
            members = counted(r.members, "member")
            return f"There is room for only {r.placed} of the gang's {members}. {_prospect(r.preempts_at, now)}."
        case waits.NoVictims():
            below = f"Queue {r.queue} is below its guarantee"
            if r.preemption:
                return f"{below}, but preemption is {r.preemption}."
            return (
                f"{below}, but preemption finds nothing to take. Victims must be borrowed, preemptable and "
                "restartable, and free enough room on nodes that suit it."
            )
        case waits.NodesUnavailable():
            return (
                f"The nodes that {r.group or 'the gang'} needs are lost, draining, set aside, due for maintenance, or "
                "have just failed to launch it. `heddle nodes` shows which."
            )
        case waits.NoOffer() if r.host is None:
            return (
                f"Mesos has made no offer that a task of {r.group} fits. "
                "Check that agents are up, and the role's quota."
            )
        case waits.NoOffer():
            room = f"Heddle leaves the {amounts(r.needed)} that a task of {r.group} needs unused on {r.host}"
            if not r.withheld:
                return f"{room}. Mesos has made no offer of it yet, and usually does within a second."
            return f"{room}, but Mesos has made no offer of it. Another framework has it, or the role's quota is spent."
        case waits.NoMaster():
            return "Heddle is not connected to a Mesos master, so there are no offers. `heddle info` says why."
        case waits.LaunchesPaused():
            return (
                f"Launches are paused, because {r.failures} in a row have failed for a cause outside their jobs. "
                f"The last was on {r.host}: {(r.message or 'no cause was given').rstrip('.')}. "
                f"This counts against no job. The next try is in {_to(r.retry_at, now)}, and all go on once one works."
            )


def _figures(r: waits.AtLimit) -> str:
    short, who = r.shortage, f"job {r.jobs[0]}, which is ahead," if r.jobs else _asker(r.group)
    return f"{amounts(short.limit)}: {who} needs {amounts(short.needed)}, with {amounts(short.available)} left"


def _cannot_borrow(r: waits.AtLimit) -> str:
    queue, asker, has_figures = r.shortage.owner.queue, _asker(r.group), any(r.shortage.needed.values())
    if r.jobs:
        figures = f" The queue is guaranteed {_figures(r)}." if has_figures else ""
        return (
            f"{_capital(asker)} can't be preempted, so it must leave room for job {r.jobs[0]} in the guarantee of "
            f"queue {queue}.{figures} It waits at least until that job has started."
        )
    return (
        "Tasks with `restartable: false` can't be preempted, so they may not borrow. "
        f"Queue {queue} is guaranteed {_figures(r) if has_figures else f'nothing that {asker} needs'}. "
        "Make them restartable to use the rest of the cluster."
    )


def _reserved(r: waits.Reserved, now: float) -> str:
    others = f" ({counted(r.reservations, 'reservation')} in all)" if r.reservations != 1 else ""
    lack = f"still missing {amounts(r.missing)}" if r.missing else "waiting for Mesos's offer or its queue's maximum"
    held = f"Node {r.host} is reserved for a task of {r.group}{others}: it holds {amounts(r.held)}, and is {lack}."
    held += _loans(r.borrowers)
    if r.code is Code.PREEMPTING:
        return f"{held} Other tasks are being preempted for it."
    if r.starts_by is not None:
        return f"{held} It starts within {_to(r.starts_by, now)}."
    return f"{held} It starts when enough tasks there have ended." if r.missing else held


def _collecting(r: waits.GangCollecting, now: float) -> str:
    held = f"The gang holds room for {r.placed} of its {counted(r.members, 'member')}.{_loans(r.borrowers)}"
    if r.preempting:
        held += " Other tasks are being preempted for it."
    if r.starts_by is not None:
        return f"{held} It is promised a start within {_to(r.starts_by, now)}."
    if r.placed == r.members:
        return f"{held} It starts once Mesos has offered all of that room."
    return f"{held} It starts when enough running tasks have ended."


def _loans(borrowers: Sequence[str]) -> str:
    return f" It has lent room to job {listed(borrowers)}, and may take that back to start." if borrowers else ""


def _room_held(r: waits.RoomHeld, now: float) -> str:
    held = f"The room on {r.host} that a task of {r.group} would fit is held for job {listed(r.jobs)}"
    if r.starts_by is not None:
        held += f", which {'is expected to start' if r.expected else 'starts'} within {_to(r.starts_by, now)}"
        held += ". A time_limit that ends before then can borrow it"
    elif r.lends_at is None:
        held += ", until it starts"
    if r.lends_at is None:
        return f"{held}."
    return f"{held}. In {_to(r.lends_at, now)} this job may borrow it, unless more room comes free for the holder."


def _to(time: float, now: float) -> str:
    return duration(round(time - now, 1))


def _asker(group: str | None) -> str:
    return "the gang" if group is None else f"a task of {group}"


def _capital(text: str) -> str:
    return text[0].upper() + text[1:]


def _load(share: float | None) -> str:
    return "has no guarantee" if share is None else f"uses {share:.0%} of its guarantee"


def _prospect(preempts_at: float | None, now: float) -> str:
    if preempts_at is None:
        return "It goes on when tasks end"
    return f"In {_to(preempts_at, now)} its queue may preempt what others have borrowed"
