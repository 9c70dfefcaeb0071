"""Each kind of fault once. `python -m tests.faults.soak` is the long run.

Each kind of store has a test file of its own, so that two workers can run them at the same time.
"""

from tests.e2e.journal import Journal
from tests.faults.deployment import Deployment
from tests.faults.faults import OF_THE_CLUSTER, OF_THE_SCHEDULER, possible
from tests.faults.rounds import Round
from tests.real_mesos.cluster import require_mesos

SEED = 1
SIZE = {"tasks": 100, "long_share": 0.15}


def short_run(store, folder):
    """Returns the result of one round of the scheduler's faults, and of one round of the cluster's."""
    require_mesos()
    with Journal() as journal, Deployment(folder, ha=store == "postgresql") as deployment:
        return [
            Round(deployment, journal, f"{store}-{name}", SEED, **SIZE, faults=possible(kinds, deployment)).run()
            for name, kinds in [("scheduler", OF_THE_SCHEDULER), ("cluster", OF_THE_CLUSTER)]
        ]
