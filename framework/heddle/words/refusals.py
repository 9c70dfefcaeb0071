"""Why a request was refused, or accepted with a warning, and what to do about it."""

import difflib
from collections.abc import Sequence

from heddle.core.values import refusals
from heddle.quantities import amounts, duration
from heddle.words.phrases import counted, listed, named


def sentence(r: refusals.Refusal) -> str:
    match r:
        case refusals.GraceCut():
            cut = f"A task of {r.group} gets {duration(r.given)} to stop, not {duration(r.wanted)}"
            if r.queue:
                return f"{cut}, because that is the max_kill_grace of {r.queue}."
            return f"{cut}, if it is preempted (preemption.grace)."
        case refusals.UnknownJob():
            return f"There is no job {r.job}. `heddle jobs` lists them."
        case refusals.UnknownDependency():
            return (
                f"There is no job {r.job} to depend on. Give an id from `heddle jobs`. "
                "A job that has ended is forgotten after the scheduler's `retention`."
            )
        case refusals.JobEnding():
            return f"Job {r.job} is ending, or has ended."
        case refusals.WholeGang():
            return f"Job {r.job} is a gang, whose tasks start and stop only all together."
        case refusals.UnknownNode():
            return f"There is no node {r.host}. `heddle nodes` lists them."
        case refusals.NodeNotLost():
            return (
                f"Only a lost node can be forgotten, and {r.host} is not lost. `heddle node drain` keeps tasks off it."
            )
        case refusals.UnknownTask():
            return f"There is no task {r.group}/{r.asked_index}. The last of its group is {r.group}/{r.last_index}."
        case refusals.UnknownGroup():
            return f"The job has no task group {r.group}. It has {listed(r.groups)}."
        case refusals.NothingToKill():
            return f"There is nothing to kill: no task of {listed(r.task_names)} runs or waits."
        case refusals.NothingToRetry():
            tasks = listed(r.task_names) or "the job"
            return f"There is nothing to retry: no task of {tasks} has failed, or been killed or cancelled."
        case refusals.NotRestartable():
            return (
                f"Task {r.group}/{r.index} has `restartable: false`, and may have started. To start it a second time, "
                f"name it or its group: heddle retry {r.job} {r.group}/{r.index}"
            )
        case refusals.MaxLifetime():
            return f"A time limit can't be longer than the max_lifetime of {r.queue}, which is {duration(r.lifetime)}."
        case refusals.PromisedStart():
            return (
                f"That time limit would delay job {r.job}, which counts on this job's room to start within "
                f"{duration(round(r.seconds_left, 1))}. Nothing was changed."
            )
        case refusals.NotManager():
            return f"User {r.user} is neither the owner of job {r.job} nor an admin of {r.queue}."
        case refusals.PlacedElsewhere():
            return (
                f"The placement rules send user {r.user} to {r.destination}. "
                f"Only an admin of {r.queue} can move a job there."
            )
        case refusals.MayNotSubmit():
            return f"User {r.user} may not submit to {r.queue}. An operator can add them to its `submit` list."
        case refusals.MayNotNameQueue():
            return f"No placement rule lets user {r.user} name a queue, such as {r.queue}, or places the job elsewhere."
        case refusals.NoQueue():
            choices = f" Add `queue:` with one of {listed(_short(r.leaves))}." if r.leaves else ""
            return f"The job names no queue, and no placement rule gives it one.{choices}"
        case refusals.UnknownQueue():
            return f"There is no queue {r.queue}." + (f" {_suggestion(r.queue, _short(r.leaves))}" if r.leaves else "")
        case refusals.AmbiguousQueue():
            return f"Queue {r.queue} is ambiguous. Write one of {listed(_short(r.leaves))}."
        case refusals.NotALeaf():
            choices = f" Use one of {listed(_short(r.leaves))}." if r.leaves else ""
            return f"Queue {r.queue} is a parent, and only leaves take jobs.{choices}"
        case refusals.BadQueueName():
            refused = f"Queue {r.queue} can't be created"
            if r.under_leaf:
                return f"{refused}, because {r.under_leaf} is a leaf. Mark that with `parent: true`."
            return f"{refused}: each part must be 1 to 64 letters, digits or any of _ - + @ : # /."
        case refusals.QueueClosed():
            return f"Queue {r.queue} is {r.state}, and takes no new jobs."
        case refusals.QueueInUse():
            jobs = counted(r.unfinished, "job")
            return f"Queue {r.queue} has {jobs}, so it must stay a {r.must_stay}. Move them or let them end first."
        case refusals.TooManyQueues():
            return (
                f"Queue {r.queue} can't be created: max_dynamic_queues is {r.maximum}. Try again when one has emptied."
            )
        case refusals.MaxJobs():
            return (
                f"max_jobs of {named(r.owner)} is {r.maximum}, with {r.unfinished} unfinished. "
                "Try again when one has ended."
            )
        case refusals.NoHeadroom(short):
            return (
                f"The job runs {amounts(short.needed)}, and the maximum of {named(short.owner)}, "
                f"{amounts(short.limit)}, leaves only {amounts(short.available)}. Try again when tasks have ended."
            )
        case refusals.MaxTask():
            return (
                f"A task of {r.group} asks for {amounts(r.needed)}, and the largest that {r.queue} allows (max_task) "
                f"is {amounts(r.limit)}."
            )
        case refusals.MaxPriority():
            return f"Priority {r.priority} is above the max_priority of {r.queue}, which is {r.maximum}."
        case refusals.LabelDenied():
            usable = listed(r.usable) or "only unlabelled nodes"
            return f"Queue {r.queue} may not use the label {r.label}. It may use {usable}."
        case refusals.UnknownResource():
            return f"No node has these resources. Check their spelling: {listed(r.absent)}."


def _suggestion(queue: str, leaves: Sequence[str]) -> str:
    spellings = {path.rpartition(".")[2]: path for path in leaves} | {path: path for path in leaves}
    close = difflib.get_close_matches(queue.removeprefix("root."), spellings, n=1)
    return f"Did you mean {spellings[close[0]]}?" if close else f"The queues are {listed(leaves)}."


def _short(paths: Sequence[str]) -> list[str]:
    return [path.removeprefix("root.") for path in paths]
