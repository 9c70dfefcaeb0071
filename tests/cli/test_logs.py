"""`heddle logs` as a process, with a real pipe."""

import random
import subprocess
import sys

import pytest

from tests.api.live import job

pytestmark = pytest.mark.usefixtures("signed_in")
LOGS = [sys.executable, "-m", "heddle", "logs"]


@pytest.fixture
def submit(heddle, job_file):
    return lambda spec, *options: heddle("submit", job_file(spec), *options).out.strip()


def test_a_pipe_gets_the_exact_bytes_of_a_task_with_steps(submit, tmp_path):
    data = random.Random(1).randbytes(2_500_000) + b"\xe2\x82"
    (tmp_path / "data").write_bytes(data)
    job_id = submit(job(f"cat {tmp_path}/data", init=[{"command": r"printf 'a\377'"}]))
    for options in (["--follow"], []):
        assert subprocess.run([*LOGS, job_id, *options], capture_output=True, check=True).stdout == b"a\xff" + data


@pytest.mark.parametrize("count", [1, 2])
def test_following_shows_progress_before_its_line_ends(heddle, submit, count):
    job_id = submit(job(r"printf '\r1/6'; sleep 600", count=count))
    with subprocess.Popen([*LOGS, job_id, "--follow"], stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout.read(4 if count == 1 else len("main/0 | \r1/6")).endswith(b"\r1/6")
        finally:
            heddle("kill", job_id)


def test_tail_starts_at_the_last_lines_of_each_log(heddle, submit):
    job_id = submit(job("seq 100000; echo err >&2", count=2), "--wait")
    logs = heddle("logs", job_id, "main/1", "--tail", 2)
    assert (logs.out, logs.err) == ("99999\n100000\n", "err\n")
    assert heddle("logs", job_id, "--tail", 1).out == "main/0 | 100000\nmain/1 | 100000\n"
    assert heddle("logs", job_id, "main/0", "--tail", 30_000).out.split() == list(map(str, range(70_001, 100_001)))
    nothing = heddle("logs", job_id, "--tail", 0)
    assert (nothing.code, nothing.out, nothing.err) == (0, "", "")
