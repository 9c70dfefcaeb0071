"""Why a job waits, ended badly or was refused, as data. `heddle.words` puts a reason into a sentence."""

from typing import TypeAlias

from heddle.core.values.codes import Code
from heddle.core.values.endings import Ending
from heddle.core.values.refusals import Refusal
from heddle.core.values.waits import Wait

__all__ = ["Code", "Reason", "Refused", "group_of"]

Reason: TypeAlias = Wait | Ending | Refusal


def group_of(reason: Reason) -> str | None:
    """Returns the group of tasks that the reason is about, if it is about one."""
    return getattr(reason, "group", None)


class Refused(Exception):
    """A request that the scheduler turned down. It changed nothing."""

    def __init__(self, reason: Reason) -> None:
        super().__init__(reason)
        self.reason = reason
