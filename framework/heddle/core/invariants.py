"""Recomputes all that the core keeps up to date step by step. Tests run it after every event."""

from collections import Counter

from heddle.core.accounting import ordering as line
from heddle.core.model.accounts import Account, Share, Tally
from heddle.core.model.jobs import Ask, Job
from heddle.core.model.nodes import Node
from heddle.core.model.state import State
from heddle.core.plan import holds
from heddle.core.scheduler import Scheduler
from heddle.core.values.resources import LANE, fits


class Inconsistency(Exception):
    pass


def check(scheduler: Scheduler) -> None:
    state = scheduler.state
    _check_ledger(state)
    _check_counts(state)
    for job in state.jobs.values():
        _check_job(state, job)
    for node in state.cluster.nodes.values():
        _check_node(state, node)
    for share in _shares(state):
        _check_line(state, share)


def _require(holds: object, what: str) -> None:
    if not holds:
        raise Inconsistency(what)


def _asks(state: State) -> list[Ask]:
    return [ask for job in state.jobs.values() for ask in job.asks]


def _shares(state: State) -> list[Share]:
    return [share for queue in state.tree.by_path.values() for share in queue.shares.values()]


def _tallies(state: State) -> list[Tally]:
    return [tally for queue in state.tree.by_path.values() for tally in (queue.tally, *queue.capped.values())]


def _check_ledger(state: State) -> None:
    running, reserved, leaving = Counter[Account](), Counter[Account](), Counter[Account]()
    for ask in _asks(state):
        job, leaf = ask.job, ask.job.leaf.shares[ask.kind.label]
        for account in (
            ask,
            job.account,
            leaf.tenants[job.user.name],
            *leaf.path(),
            *(t for t in job.tallies if t.limit),
        ):
            running[account] += sum(attempt.charge for attempt in ask.attempts)
            leaving[account] += sum(attempt.charge for attempt in ask.attempts if attempt.stopping)
            reserved[account] += ask.size * (ask.spec.count if job.gathering else len(ask.reservations))
    suspended = Counter[Account]()
    for attempt in state.attempts.values():
        suspended.update(dict.fromkeys(attempt.ask.accounts, attempt.ask.size - attempt.charge))
    for account in (*running, *_shares(state), *_tallies(state)):
        kept = account.running, account.reserved, account.leaving, account.suspended
        _require(
            kept == (running[account], reserved[account], leaving[account], suspended[account]),
            f"the ledger of {account}",
        )


def _check_counts(state: State) -> None:
    asks = _asks(state)
    reservations = [reservation for ask in asks for reservation in ask.reservations]
    _require(set(state.attempts.values()) == {each for ask in asks for each in ask.attempts}, "the set of attempts")
    _require({each for some in state.reservations.values() for each in some} == set(reservations), "the reservations")
    _require(state.unbacked == sum(each.bounded for each in reservations), "the count of reservations")
    _require(state.wanting == sum(ask.wanting for ask in asks), "the count of asks that want room")
    _require(all(job.id in state.jobs and job.asks[0].stuck for job in state.stranded), "the stranded gangs")
    for label, root in state.tree.root.shares.items():
        _require(root.demand == sum(ask.wanting for ask in asks if ask.kind.label == label), "the demand of a label")
    _require(state.parked == sum(ask.parked for ask in asks), "the count of parked asks")
    _require({*state.clocks.running, *state.clocks.deferred} <= set(asks), "the locality clocks")
    _require(all(ask.wanting for _, _, ask in state.by_span), "the asks by time limit")
    _require(all(kind.asks == count for kind, count in Counter(ask.kind for ask in asks).items()), "the kinds")
    _require(state.kinds.all == sum({ask.kind.bit for ask in asks}), "the kinds in use")
    _require(set(state.gatherings.values()) == {job.gathering for job in state.jobs.values()} - {None}, "the gangs")
    jobs = Counter(tally for job in state.jobs.values() for tally in job.tallies)
    active = Counter(tally for job in state.jobs.values() if job.active for tally in job.tallies)
    for tally in (*jobs, *_tallies(state)):
        _require((tally.jobs, tally.running_jobs) == (jobs[tally], active[tally]), f"the jobs of {tally.queue}")
        _require(tally.full or not tally.waiting, f"jobs wait in {tally.queue}, which has a slot")
    for queue in state.tree.by_path.values():
        _require(queue.tally.jobs or not (queue.dynamic or queue.removed), f"{queue.path} is left behind")


def _check_job(state: State, job: Job) -> None:
    _require(job.live == len(job.attempts), f"the attempts of {job.id}")
    _require(job.leaf.is_leaf and state.tree.by_path.get(job.queue) is job.leaf, f"the queue of {job.id}")
    _require(not job.held_back or not job.account.reserved, f"{job.id} holds room with no slot")
    _require(job.live or not job.ending, f"{job.id} should have ended")
    for ask in job.asks:
        backlog = ask.backlog
        _require(backlog.count == sum(cohort.count for cohort in backlog.cohorts()), f"the backlog of {job.id}")
        _require(ask.wanting == (ask.file is not None) + ask.parked, f"the place in line of {job.id}")
        _require(not ask.wanting or (backlog.count and job.active and not ask.stuck), f"{job.id} wants in vain")
        placed = [*(each.index for each in ask.attempts), *(each.index for each in ask.reservations), *ask.cooling]
        _require(len(placed) == len(set(placed)), f"a task of {job.id} is in two places")
        if not (job.ending or ask.awaited or job.gang_tries):
            _require(backlog.count + len(placed) + ask.succeeded == ask.spec.count, f"a task of {job.id} is lost")
        if job.gang_tries:
            _require(backlog.count == 0 or (backlog.count == ask.spec.count and not job.live), "half a gang runs")


def _check_node(state: State, node: Node) -> None:
    name, attempts = node.agent.hostname, node.attempts
    _require(all(state.attempts.get(each.id) is each and each.node is node for each in attempts), f"attempts on {name}")
    _require(node.used == sum(each.charge for each in attempts), f"the usage of {name}")
    _require(node.leaving == sum(each.charge for each in attempts if each.stopping), f"what is leaving {name}")
    claimed = sum((each.ask.size & LANE) - each.unclaimed_cpus for each in attempts)
    _require(node.overlap == (node.used & LANE) - claimed, f"the unclaimed CPU of {name}")
    _require(set(node.suspended) == {each for each in attempts if each.suspended_at is not None}, f"{name}'s suspended")
    _require(all(state.supply.node_of.get(offer_id) is node for offer_id in node.offers), f"the offers of {name}")
    _require(fits(0, node.unspent()) and not node.launching, f"the launches on {name}")
    _require(node.overlap or node.suspended or node.free == node.unspent(), f"the free room of {name}")
    gathering = holds.gang_on(state, node)
    _require((node.claim is not None) == (gathering is not None and node in gathering.claims), f"the claim on {name}")
    explained = node.held or node in state.in_hand or gathering
    _require(explained or not node.offers, f"offers of {name} are held for no reason")
    _require(node.usable or not node.reservations, f"{name} is reserved in vain")


def _check_line(state: State, share: Share) -> None:
    path = share.queue.path
    heads = [file.head for tenant in share.tenants.values() for file in tenant.files.values() if file.head]
    _require(share.asks == sorted(heads), f"the line of {path}")
    _require(share.children == sorted(share.children), f"the order of the queues in {path}")
    _require(set(share.wanting) == {ask for ask in share.members if ask.wanting}, f"the demand of {path}")
    _require(set(share.holding) == {ask for ask in share.members if ask.reserved}, f"the holders of {path}")
    active = [tenant for tenant in share.tenants.values() if tenant.wanting]
    _require(share.crowd.active_weight == sum(tenant.weight for tenant in active), f"the active users of {path}")
    _require(share.crowd.load == sum(tenant.load for tenant in share.tenants.values()), f"the users' load in {path}")
    if share.parent:
        _require((share.place in share.parent.children) == bool(share.asks or share.children), f"the turn of {path}")
    if not (state.tree.stale or state.reshaped):
        _require(not share.place or share.place[0] == share.rank(), f"the rank of {path}")
        _require(all(place == line.place_of(place[3]) for place in share.asks), f"the job order of {path}")
