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


def check_submitter(config: Config, user: User) -> None:
    """Raises Forbidden if the user's tasks would get powers that the config has not granted."""
    if config.mesos.embedded and not _is_trusted(config, user):
        raise Forbidden(
            f"{user.name} may not run tasks on the embedded cluster: they would run as {own_account()}, and could "
            "read all of that account's files, the admin's token included. If that is intended, an admin can add the "
            "user to `embedded.trusted` in the scheduler's config, and run `heddle reload`."
        )
    if _runs_as_submitter(config) and _is_root(user.name):
        raise Forbidden(
            f"This token's user is {user.name}, so the job would run as root on the agents. Submit with a token for "
            "another account (see `heddle token --help`), or set `run_as` in the scheduler's config: to one account "
            "for all jobs, or to `root` if that is what you want."
        )


def _is_trusted(config: Config, user: User) -> bool:
    """An admin can make a token under any name, so an admin has the powers of the scheduler's account already."""
    return user.admin or user.name == own_account() or config.embedded_trusted.allows(user)


def _runs_as_submitter(config: Config) -> bool:
    return config.run_as == SUBMITTER and not config.mesos.embedded


def _is_root(name: str) -> bool:
    try:
        return name == "root" or pwd.getpwnam(name).pw_uid == 0
    except (KeyError, ValueError):
        return False
