"""The third law's second half: a holder that could start but for its borrowers preempts them."""

from dataclasses import replace

from heddle.core.accounting import ledger
from heddle.core.allocate import placement
from heddle.core.model.holds import Hold
from heddle.core.model.jobs import Attempt
from heddle.core.model.nodes import Node
from heddle.core.model.state import State
from heddle.core.plan import checks, holds, overtaking
from heddle.core.preempt import commit
from heddle.core.preempt.planner import Infeasible, PreemptionPlan
from heddle.core.preempt.victims import Candidates, Pool, Victims


def recall_due(state: State) -> None:
    while state.holds.recalling:
        hold = min(state.holds.recalling, key=lambda each: each.rank)
        del state.holds.recalling[hold]
        # One on standby is for whichever task starts next, so it needs no room once any is about to.
        if not (hold.urgent if hold.charged else hold.ask.about_to_start):
            _recall(state, hold)


def _recall(state: State, hold: Hold) -> None:
    ask = hold.ask
    request, borrowers = checks.request_of(state, ask, hold), list(state.holds.borrowers.get(ask.job.id, ()))
    victims = Victims(Candidates(state), request, [Pool(borrowers)])
    plan, level = _plan(victims, hold), None
    if not (plan or ask.about_to_start) and (level := overtaking.level_for(ask)):
        # Borrowers that have become guaranteed make way only for a holder that is guaranteed too.
        plan = _plan(replace(victims, entering=level, overtakers=overtaking.overtakers(state, ask, level)), hold)
    if plan:
        if plan.groups:
            holds.release_all(state, overtaking.about_to_overtake(ask) if plan.victims.entering else ())
            commit.commit(state, plan, placement.lenders_of(state, request, holds.by_node(plan.slots)))
            if not ask.task_class.gang:
                holds.release_spare(state, ask, hold.slots[0].subgroup)
    elif guaranteed := victims.beyond_recall(borrowers):
        if lost := [each for each in guaranteed if level is None or level in each.ask.path]:
            _give_up_loans(state, hold, lost)
        elif level:
            commit.put_off(state, hold, level)


def _plan(victims: Victims, hold: Hold) -> PreemptionPlan | None:
    plan, level = PreemptionPlan(victims), victims.entering
    entitled = not checks.check_caps(victims.request) and (level is None or plan.enter_guarantee(hold, level))
    complete = entitled and _place(plan, hold) and plan.relieve_limits()
    plan.count(-1)
    return plan if complete else None


def _place(plan: PreemptionPlan, hold: Hold) -> bool:
    """Adds the hold's slots to the plan. A task may do with fewer victims on a node that its overtakers leave."""
    ask, subgroup, own = hold.slots[0]
    if ask.task_class.gang or not plan.groups:
        return all(map(plan.place_at, hold.slots))

    def allows(node: Node) -> bool:
        alike = node.label == own.label and subgroup.accepts(node)
        return node is own or (alike and not checks.check_rules(plan.victims.candidates.state, ask, node, hold))

    return plan.place(ask, subgroup, [own, *(each.node for each in plan.attempts)], allows, Infeasible()) is not None


def _give_up_loans(state: State, hold: Hold, attempts: list[Attempt]) -> None:
    """Ends the loans of attempts that are within their own queue's guarantee, and that the holder can never recall."""
    for attempt in attempts:
        _end_loan(state, attempt, hold)
    holds.note_outranked(state, (each for ask in hold.ask.job.asks for each in ask.holds))
    commit.displace(state, hold, by=attempts[0].ask)
    if not hold.yielding:
        holds.stop_lending(state, hold.ask)  # or new loans would keep taking the place of those that end


def _end_loan(state: State, attempt: Attempt, hold: Hold) -> None:
    holds.count_borrower(state, attempt, -1)
    others = tuple(job_id for job_id in attempt.record.borrowed_from if job_id != hold.ask.job.id)
    ledger.change_attempt(state, attempt, borrowed_from=others)
    holds.count_borrower(state, attempt, 1)
