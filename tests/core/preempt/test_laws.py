"""Random queues and steady demand, with tasks that never end by themselves."""

import random
from collections import Counter

from hypothesis import example, given
from hypothesis import strategies as st

from heddle.core.values.records import Outcome
from tests.core.rig import Rig, node

LEAVES = ["p.a", "p.b", "q.c", "q.d", "e"]
SETTLED = 400
seeds = st.integers(0, 10**6)


def contention(seed, sizes=((1, 4), (2, 8), (3, 12), (1, 12), (2, 1))):
    dice = random.Random(seed)
    a, b, c, d, e, p, q = (f"capacity: {dice.randint(1, 4)}w" for _ in range(7))
    cap, limit = dice.choice(["", ", max: 60%"]), dice.choice(["", ", user_limit: {max: {cpus: 3}}"])
    config = f"""
    queues:
      p: {{{p}{cap}, queues: {{a: {{{a}}}, b: {{{b}}}}}}}
      q: {{{q}, queues: {{c: {{{c}{limit}}}, d: {{{d}}}}}}}
      e: {{{e}}}
    """
    rig = Rig(config, [node(f"n{n}", dice.choice([4, 6, 8])) for n in range(4)], offer_delay=dice.choice([0, 2]))
    for _ in range(dice.randint(2, 7)):
        cpus, mem = dice.choice(sizes)
        keys = {"count": dice.choice([2, 6, 30]), "priority": dice.randint(0, 1), "at": dice.randint(0, 60)}
        rig.add(queue=dice.choice(LEAVES), cpus=cpus, mem=mem, **keys)
    return rig


def preempted(rig):
    return [attempt for attempt in rig.attempts.values() if attempt.outcome is Outcome.PREEMPTED]


@given(seeds)
def test_only_a_queue_that_is_over_its_guarantee_loses_a_task(seed):
    rig = contention(seed)

    def check(now, decision):
        jobs = rig.scheduler.jobs
        victims = [each for each in decision.attempts.values() if each.stopping and not each.outcome]
        for view in rig.scheduler.view_queues() if victims else ():
            own = [each for each in victims if jobs[each.job_id].queue.startswith(view.path)]
            # What one of its children takes from another is no loss to it.
            if any(not jobs[each.made_way_for].queue.startswith(view.path) for each in own):
                assert any(view.running.get(name, 0) > amount for name, amount in view.guaranteed.items())

    rig.observers.append(check)
    rig.run(SETTLED)


@given(seeds)
def test_nothing_dies_unless_the_asker_then_starts(seed):
    rig = contention(seed)
    rig.run(SETTLED)
    for victim in preempted(rig):
        assert any(victim.ended <= each.launched <= victim.ended + 10 for each in rig.of(victim.made_way_for))


@given(seeds)
@example(723)  # the victim under the parent's maximum also frees a node
def test_one_shortage_is_paid_for_once(seed):
    """With tasks all of one size, each victim is one task started."""
    rig = contention(seed, sizes=[(1, 4)])
    rig.run(SETTLED)
    for job, paid in Counter(victim.made_way_for for victim in preempted(rig)).items():
        assert paid <= len(rig.of(job))
        assert rig.outcomes(job)[Outcome.PREEMPTED] + rig.running(job) == len(rig.of(job))
    assert rig.queue("root").reserved == {}


@given(seeds)
@example(457)  # the only victim was launched by the decision that looked for one
@example(740414)  # the asker's own reservation had taken its parent's headroom
def test_steady_demand_comes_to_rest(seed):
    rig = contention(seed)
    rig.run(SETTLED)
    attempts = len(rig.attempts), len(preempted(rig))
    rig.run(10 * SETTLED)
    assert len(preempted(rig)) == attempts[1]
