import json
import os
import pwd
import zlib
from base64 import b64encode

import pytest

from tests.executor.mock_agent import files


def packed(table):
    return b64encode(zlib.compress(json.dumps(table).encode())).decode()


def test_a_task_knows_its_account_and_folder(agent):
    agent.run(["printenv", "USER", "HOME", "PWD"], shared=True)
    account = pwd.getpwuid(os.getuid())
    assert agent.log().splitlines() == [account.pw_name, account.pw_dir, str(agent.folder())]


def test_each_shared_task_has_its_own_copy_of_the_files(agent, tmp_path_factory):
    tool = tmp_path_factory.mktemp("tools") / "my tool"
    tool.write_text("#!/bin/sh\necho original\n")
    for task in ("t1", "t2"):
        agent.run("'./my tool'; echo spoilt > 'my tool'", task=task, shared=True, linger=600, files=files(tool))
        assert agent.log(task=task) == "original\n"


def test_copies_do_not_pile_up_but_what_a_task_has_written_stays(agent, tmp_path_factory):
    sources = [tmp_path_factory.mktemp("data") / name for name in ("unchanged", "changed", "deleted")]
    for source in sources:
        source.write_text("1\n")
    command = "echo 2 > changed; rm deleted; cp -p unchanged made"
    assert agent.run(command, shared=True, linger=600, files=files(*sources))["exit_code"] == 0
    assert sorted(os.listdir(agent.folder())) == [".logs", "changed", "made"]
    assert all((agent.sandbox / source.name).exists() for source in sources)


def test_the_limit_on_open_files_is_the_tasks_alone(agent):
    for task, limit in (("t1", 16), ("t2", 64)):
        agent.run("ulimit -Sn; ulimit -Hn", task=task, shared=True, linger=600, open_files=limit)
        assert agent.log(task=task).split() == [str(limit)] * 2


def test_a_limit_that_the_agent_cannot_give_fails_the_launch(agent):
    status = agent.run("true", open_files=2**40)
    assert status["reason"] == "REASON_CONTAINER_LAUNCH_FAILED"
    assert "but this agent allows at most" in status["message"]


def test_nothing_runs_as_root_unless_the_plan_allows_it(agent):
    agent.start(setup="import os; os.geteuid = lambda: 0")
    assert "`run_as: root`" in agent.run("true", may_be_root=False, files=files("/bin/sh"))["message"]
    assert (agent.log(), (agent.sandbox / "sh").exists()) == (None, False)


@pytest.mark.parametrize(("hosts", "variable"), [(["n1", "n2"], "n1,n2"), (["n" * 60] * 4096, "")], ids=["2", "4096"])
def test_a_gangs_table_is_in_a_file_and_if_it_fits_in_variables(agent, hosts, variable):
    agent.run('echo "$HEDDLE_GANG_HOSTS"; cd /; cat "$HEDDLE_GANG_FILE"', gang=packed({"HOSTS": hosts}))
    assert agent.log().splitlines() == [variable, json.dumps({"HOSTS": hosts})]
