import io

import pytest

from tests.api.live import unfit

pytestmark = pytest.mark.usefixtures("signed_in")


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture
def name(request):
    return request.node.name


@pytest.fixture
def ids(heddle, job_file, name):
    return [heddle("submit", job_file(unfit(name=name))).out.strip() for _ in range(2)]


def states(heddle, name):
    return [job["state"] for job in heddle("jobs", "--name", name, "--json").json]


def test_without_a_terminal_several_jobs_need_yes(heddle, name, ids):
    for chosen in (["--name", name], ids):
        assert [job["id"] for job in heddle("kill", *chosen, "--dry-run", "--json").json] == ids
    refused = heddle("kill", "--name", name)
    assert (refused.code, "--yes" in refused.err, states(heddle, name)) == (2, True, ["pending"] * 2)
    assert (heddle("kill", "--name", name, "--yes").code, states(heddle, name)) == (0, ["killed"] * 2)
    assert "No unfinished job matches" in heddle("kill", "--name", name).err


def test_one_match_is_killed_unasked(heddle, name, ids):
    heddle("kill", ids[0])
    assert ids[1] in heddle("kill", "--name", name, "--user", "u1").out
    assert states(heddle, name) == ["killed"] * 2


@pytest.mark.parametrize(("answer", "code", "state"), [("y\n", 0, "killed"), ("\n", 1, "pending"), ("", 1, "pending")])
def test_a_terminal_is_asked(heddle, monkeypatch, name, ids, answer, code, state):
    monkeypatch.setattr("sys.stdin", Terminal(answer))
    assert (heddle("kill", "--name", name).code, states(heddle, name)) == (code, [state] * 2)


@pytest.mark.parametrize("arguments", [(), ("--yes",), ("--user", "u1", "--name", ""), ("j-1", "--user", "u1")])
def test_an_unclear_choice_is_refused(heddle, arguments):
    result = heddle("kill", *arguments)
    assert (result.code, "Nothing was killed" in result.err) == (2, True)
