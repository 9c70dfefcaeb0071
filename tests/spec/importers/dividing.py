from heddle.core.model.queues import Tree
from heddle.core.scheduler import Scheduler
from heddle.core.values.events import Submit
from heddle.core.values.reasons import Refused
from heddle.core.values.resources import Dimensions
from heddle.spec.job import parse_job


def divide(root, total, label=""):
    """The guarantee and maximum that the scheduler gives each queue, by path."""
    tree = Tree(root, Dimensions())
    tree.divide(label, total, total, {}, exact=True, shared=False)
    partitions = {path: tree.partition(queue, label) for path, queue in tree.by_path.items()}
    return {path: (each.guarantee.amounts, each.maximum) for path, each in partitions.items()}


def queue_of(policy, user, keys=""):
    """The queue in which the scheduler puts the user's job, or None if it refuses the job."""
    scheduler = Scheduler(policy)
    try:
        scheduler.apply(0, Submit("j", parse_job(f"{keys}\ntasks: [{{command: x}}]"), user))
    except Refused:
        return None
    return scheduler.jobs["j"].queue
