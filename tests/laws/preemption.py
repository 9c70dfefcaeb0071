"""Whether preempting borrowed work would make room for a job. The search is greedy, and says yes only when sure."""

import copy

from tests.laws.sizes import GPUS, fits, minus, plus, short
from tests.laws.state import charge


def node_to_reclaim(state, asker):
    """Returns a node on which the asker could start after one preemption or more, or None.

    Taking one victim can bring a queue within its guarantee and so protect the next. The answer must not hang on such
    luck, so it has to be the same with the smallest victims first and with the largest first.
    """
    left_out = state.left_out(asker)
    victims = [
        victim
        for victim in state.victims
        if victim.job.leaf != asker.leaf
        and ((left_out and not victim.size[GPUS]) or state.is_borrowed(victim.job, victim.size, asker))
    ]
    search = _for_gang if asker.gang else _for_task
    return (victims and search(_Plan(state, asker, victims)) and search(_Plan(state, asker, victims[::-1]))) or None


def _for_task(start):
    for node in start.state.open_hosts(start.asker):
        if (plan := start.seating(start.asker.tasks[0], node)) and plan.completes():
            return node
    return None


def _for_gang(plan):
    for task, count in plan.asker.members:
        seats = []
        for _ in range(count):
            hosts = [name for name in plan.state.capacity.hosts(task) if seats.count(name) < task.per_host]
            for node in sorted(hosts, key=lambda name, unused=plan.unused: not fits(task.size, unused[name])):
                if seated := plan.seating(task, node):
                    break
            else:
                return None
            plan = seated
            seats.append(node)
    return node if plan.completes() else None


class _Plan:
    def __init__(self, state, asker, victims):
        self.state, self.asker, self._victims, self._taken = state, asker, victims, ()
        self.unused, self._usage, self._headroom = state.unused, state.usage, state.headroom(asker)

    def seating(self, task, node):
        """Returns a copy of the plan with the task on the node, or None."""
        plan = copy.copy(self)
        for victim in self._victims:
            if not (lacking := short(task.size, plan.unused[node])):
                break
            if any(each.node == node for each in victim.attempts):
                plan._take(victim, lacking, self.state.left_out(self.asker))
        if not fits(task.size, plan.unused[node]):
            return None
        plan.unused = {**plan.unused, node: minus(plan.unused[node], task.size)}
        return plan

    def completes(self):
        """Takes what the maximums and the quota still lack. Returns whether they allow the asker, and a victim died."""
        for queue in self._headroom:
            for victim in self._victims:
                if queue in victim.job.path:
                    self._take(victim, short(self.asker.size, self._headroom[queue]), left_out=())
        return bool(self._taken) and all(fits(self.asker.size, left) for left in self._headroom.values())

    def _take(self, victim, lacking, left_out):
        helps = [each for each in lacking if victim.size[each]]
        if not helps or victim in self._taken:
            return
        for_gpus = not victim.size[GPUS] and any(each in left_out for each in helps)
        if not for_gpus and not self.state.is_borrowed(victim.job, victim.size, self.asker, self._usage):
            return
        self._taken += (victim,)
        self.unused, self._usage = dict(self.unused), dict(self._usage)
        charge(self._usage, victim.job, victim.size, minus)
        for attempt in victim.attempts:
            self.unused[attempt.node] = plus(self.unused[attempt.node], attempt.task.size)
        self._headroom = {
            queue: plus(left, victim.size) if queue in victim.job.path else left
            for queue, left in self._headroom.items()
        }
