"""Builds the views."""

from collections import Counter
from collections.abc import Iterator

from heddle.core.accounting import limits
from heddle.core.accounting import starvation as hunger
from heddle.core.accounting import usage as consumption
from heddle.core.explain.why import Inquiry
from heddle.core.model.accounts import Share
from heddle.core.model.jobs import Ask, Job
from heddle.core.model.nodes import Node
from heddle.core.model.queues import Queue
from heddle.core.model.state import State
from heddle.core.plan import holds
from heddle.core.values.resources import Vector, unpack
from heddle.core.values.views import GroupProgress, JobView, NodeView, QueueView, UserView


def of_job(job: Job, inquiry: Inquiry, now: float) -> JobView:
    return JobView(
        groups=tuple(map(_progress, job.asks)),
        reasons=inquiry.reasons(job),
        running=unpack(job.account.running),
        reserved=unpack(job.account.reserved),
        headroom=limits.headroom(job.asks[0]),
        placeholders=job.gathering.collected if job.gathering else 0,
        resource_seconds=consumption.resource_seconds(job, now),
    )


def of_queues(state: State) -> Iterator[QueueView]:
    pending, waiting = Counter[Share](), Counter[Queue]()
    for job in state.jobs.values():
        if job.held_back:
            waiting.update(job.leaf.lineage())
        for ask in job.asks:
            if ask.backlog.count and not (ask.kind.gang and ask.reserved):
                for share in ask.shares:
                    pending[share] += ask.size * ask.backlog.count
    for label in sorted(state.tree.root.shares):
        for queue in state.tree.root.subtree():
            own = queue.shares.get(label)
            if own and (queue.may_use(label) or own.used):
                yield _of_share(own, pending[own], waiting[queue])


def of_node(state: State, node: Node) -> NodeView:
    agent = node.agent
    conditions = {"lost": node.lost, "set_aside": node.set_aside_until, "draining": node.draining, "active": True}
    return NodeView(
        id=agent.id,
        hostname=agent.hostname,
        rack=agent.rack,
        label=node.label,
        attributes=agent.attributes,
        state=next(name for name, holds in conditions.items() if holds),
        total=unpack(node.total),
        used=unpack(node.used),
        held=unpack(sum(node.offers.values())),
        held_for=holds.holders(state, node),
        tasks=len(node.attempts),
        maintenance=node.maintenance,
        set_aside_until=node.set_aside_until,
    )


def _progress(ask: Ask) -> GroupProgress:
    total, running = ask.spec.count, len(ask.attempts)
    return GroupProgress(
        ask.spec.name, total, total - running - ask.succeeded - ask.failed, running, ask.succeeded, ask.failed
    )


def _of_share(share: Share, pending: Vector, waiting_jobs: int) -> QueueView:
    queue = share.queue
    asks = {ask.tenant: ask for ask in share.members}
    return QueueView(
        path=queue.path,
        label=share.label,
        leaf=queue.is_leaf,
        dynamic=queue.dynamic,
        state=queue.state,
        order=queue.settings.order,
        guaranteed=share.guarantee,
        max=share.maximum,
        running=unpack(share.running),
        reserved=unpack(share.reserved),
        pending=unpack(pending),
        preempting=unpack(share.leaving),
        share=share.load_of(share.used),
        starved_since=share.starved_since if hunger.is_starving(share, share) else None,
        running_jobs=queue.tally.running_jobs,
        waiting_jobs=waiting_jobs,
        users=tuple(UserView(tenant.user, unpack(tenant.used), limits.headroom(ask)) for tenant, ask in asks.items()),
    )
