"""Which Unix account a user's tasks would run as."""

import os
import pwd

from heddle.core.values.job_spec import User
from heddle.service.errors import Forbidden
from heddle.settings import SUBMITTER, Config

FIRST_PERSONAL_UID = 1000


def own_account() -> str:
    try:
        return pwd.getpwuid(os.geteuid()).pw_name
    except KeyError:  # as in a container that is given a bare number
        return "nobody"


def first_admin(config: Config) -> User:
    """Whoever starts the scheduler, unless jobs couldn't run under that name.

    Root is refused, and a service's account is seldom on the agents. Every agent has `nobody`.
    """
    me = pwd.getpwnam(own_account())
    personal = me.pw_uid >= FIRST_PERSONAL_UID and not me.pw_shell.endswith(("nologin", "false"))
    return User(me.pw_name if personal or not _runs_as_submitter(config) else "nobody", admin=True)


def refuse_root(config: Config, user: User) -> None:
    if _runs_as_submitter(config) and _is_root(user.name):
        raise Forbidden(
            f"This token's user is {user.name}, so the job would run as root on the agents. Submit with a token for "
            "another account (see `heddle token --help`), or set `run_as` in the scheduler's config: to one account "
            "for all jobs, or to `root` if that is what you want."
        )


def _runs_as_submitter(config: Config) -> bool:
    return config.run_as == SUBMITTER and not config.mesos.embedded


def _is_root(name: str) -> bool:
    try:
        return name == "root" or pwd.getpwnam(name).pw_uid == 0
    except (KeyError, ValueError):
        return False
