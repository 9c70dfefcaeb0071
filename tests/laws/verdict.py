"""What the checker finds in one history."""

from collections import Counter
from dataclasses import dataclass


@dataclass(frozen=True)
class Violation:
    seed: int | None
    law: int  # 0: the run itself failed
    kind: str
    time: float
    job: str | None
    node: str | None
    facts: str

    def __str__(self):
        where = f"seed {self.seed} at {self.time:.1f} s, job {self.job or '-'}, node {self.node or '-'}"
        return f"{where}: law {self.law}, {self.kind}: {self.facts}."


class Verdict:
    def __init__(self, seed=None):
        self.seed = seed
        self.exercised = Counter()  # how often each (law, premise) held
        self._found = {}

    @property
    def violations(self):
        return sorted(self._found.values(), key=lambda violation: (violation.time, violation.law))

    def broken(self, law, kind, time, job, node, facts):
        """Keeps a job's first violation of each kind."""
        job_id = job and job.id
        self._found.setdefault((law, kind, job_id), Violation(self.seed, law, kind, time, job_id, node, facts))
