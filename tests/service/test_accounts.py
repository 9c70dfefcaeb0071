import pytest

from heddle.core.values.job_spec import User
from heddle.service.accounts import check_submitter, own_account
from heddle.service.errors import Forbidden
from heddle.spec.config import parse_config
from tests.service.rig import ADMIN, CONFIG, TRUSTING, U1, Rig


@pytest.mark.parametrize(
    ("config", "user"),
    [
        ("{}", ADMIN),
        ("{}", User(own_account())),
        ("embedded: {trusted: everyone}", U1),
        ("embedded: {trusted: {users: [u1]}}", U1),
        ("embedded: {trusted: {groups: [g1]}}", User("u2", ("g1",))),
        ("mesos: {master: m}", U1),
    ],
)
def test_who_may_run_tasks(config, user):
    assert check_submitter(parse_config(config), user) is None


@pytest.mark.parametrize(
    "config",
    ["{}", "run_as: nobody", "embedded: {trusted: {users: [u2]}}", "root: {submit: everyone, admin: everyone}"],
)
def test_the_embedded_cluster_refuses_anyone_else(config):
    with pytest.raises(Forbidden, match=r"`embedded\.trusted`"):
        check_submitter(parse_config(config), U1)


def test_a_reload_grants_trust(tmp_path):
    with Rig(tmp_path, CONFIG.replace(TRUSTING, "")) as rig:
        with pytest.raises(Forbidden):
            rig.submit()
        rig.file.write_text(CONFIG)
        [change] = rig.service.reload(ADMIN).changes
        assert (change.path, change.needs_restart, rig.submit().created) == ("embedded.trusted", False, True)
