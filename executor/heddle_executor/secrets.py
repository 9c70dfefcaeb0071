"""Getting a task's secrets from the scheduler. They go only into its steps' environment."""

from __future__ import annotations

import json
from contextlib import closing

from heddle_executor import public
from heddle_executor.contract import unfetched, unstarted

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from heddle_executor.contract import Ending

PATIENCE = 300.0  # seconds. The task holds its resources meanwhile, and has done no work that could be lost
STALL = 10.0  # the keeper hears no kill during a try


def fetch(grant: str, pause: Callable[[float], None]) -> tuple[dict[str, str], Ending | None]:
    """Return the values by variable or, if they can't be had, how the task ends."""
    try:
        with closing(public.Client(grant, PATIENCE, pause, STALL)) as client:
            return json.loads(client.call("GET", "/secrets")), None
    except public.Refused as refusal:
        return {}, unfetched(f"could not get its secrets: {refusal}")
    except (public.Unreachable, OSError) as error:
        return {}, unstarted(f"could not get its secrets: {error}")
