import json
from pathlib import Path

import pytest

from tests.api.live import job


def test_get_saves_what_succeeded_and_says_what_is_missing(heddle, signed_in, job_file, live):
    Path("data").write_text("given")
    command = 'if [ "$HEDDLE_TASK_INDEX" = 1 ]; then exec sleep 60; fi; cp data out'
    job_id = heddle("submit", job_file({**job(command, count=2, outputs=["out"]), "files": ["data"]})).out.strip()
    with live.session("u1") as session:
        session.until(job_id, lambda found: found["tasks"]["succeeded"])
    result = heddle("get", job_id, "--json")
    assert (result.code, [entry["path"] for entry in result.json]) == (0, ["main/0/out"])
    assert (Path(job_id, "main/0/out").read_text(), "1 task had not succeeded" in result.err) == ("given", True)
    assert "Only a task that has succeeded" in heddle("get", job_id, "main/1").err
    assert [entry["name"] for entry in heddle("ls", job_id, "main/0", "--json").json] == ["data", "out"]
    mistakes = [("get", "main/2"), ("get", "other"), ("get", "--to", "data/below"), ("ls", "main")]
    assert [heddle(command, job_id, *more).code for command, *more in mistakes] == [2, 2, 2, 2]
    heddle("kill", job_id, "--force")


def test_a_missing_file_is_named_with_its_line_before_anything_is_sent(heddle):
    Path("job.yaml").write_text("tasks: [{command: 'true'}]\nfiles: [absent.py]\n")
    result = heddle("submit", "job.yaml")
    assert (result.code, "job.yaml:2" in result.err, "no file matches `absent.py`" in result.err) == (2, True, True)


@pytest.mark.slow
def test_run_saves_outputs_before_its_store_goes(heddle):
    Path("data").write_text("given")
    Path("job.json").write_text(json.dumps({**job("cp data out", outputs=["out"]), "files": ["data"]}))
    assert heddle("run", "job.json").code == 0
    assert [path.read_text() for path in Path("outputs").glob("j-*/main/0/out")] == ["given"]
