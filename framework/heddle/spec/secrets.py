"""`secrets` in a job file: which variable gets which secret. A file holds only names."""

import re
from collections.abc import Iterator
from itertools import chain

from heddle.core.values.job_spec import JobSpec
from heddle.spec import fields
from heddle.spec.problems import Bad, Flaw, quoted

NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,127}")
NAME_RULE = "A secret's name has at most 128 ASCII letters, digits and `_.-`, and starts with a letter or digit."
MOST_FOR_A_TASK = 32  # at their longest, they fill half of what Linux allows a program's variables


def secret_name(value: object) -> str:
    # The message quotes nothing, in case the secret's value was written here.
    if value is None or not NAME.fullmatch(typed := fields.scalar(value)):
        raise Bad("not a secret's name", f"Give the name that `heddle secret set` was given. {NAME_RULE}")
    return typed


def secret_flaws(job: JobSpec) -> Iterator[Flaw]:
    for place, group in enumerate(job.groups):
        if not group.secrets:
            continue
        if len(group.secrets) > MOST_FOR_A_TASK:
            yield Flaw(("tasks", place), f"its tasks name more than the limit of {MOST_FOR_A_TASK} secrets")
        own = [*(step.env for step in (*group.init, *group.processes)), *(item.env for item in group.items)]
        plain = set(chain(job.env, group.env, *group.axes, *own, (port.env for port in group.ports)))
        for variable in sorted(plain.intersection(group.secrets)):
            cause = f"the variable {quoted(variable)} is given both a secret and another value"
            yield Flaw(("tasks", place), cause, "Remove one of the two.")
