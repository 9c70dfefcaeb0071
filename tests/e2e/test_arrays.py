"""Matrices, manifests, parameters and one-off commands, from the command line to the task."""

import pytest


@pytest.fixture(scope="module", params=["embedded", "mesos"])
def kind_of_cluster(request):
    return request.param


def test_each_task_gets_its_row_and_the_parameters_as_text(heddle):
    (heddle.folder / "s.csv").write_text("SHARD;NOTE\r\n007;$(id) é\r\n008;\r\n", encoding="utf-8-sig")
    file = heddle.job_file({"params": ["DATE"]}, items_from="s.csv", command='echo "$DATE|$SHARD|$NOTE"')
    result = heddle.cli("submit", file, "-e", "DATE=`date`", "--follow")
    assert result.returncode == 0, result.stderr
    assert sorted(result.stdout.splitlines()) == ["t/0 | `date`|007|$(id) é", "t/1 | `date`|008|"]


def test_a_matrix_goes_over_the_groups_variables_and_those_over_the_jobs(heddle):
    top = {"env": dict.fromkeys("ABCD", "job"), "executor": "shared"}
    matrix = {"A": [1, 2], "B": ["x", "y"]}
    job = heddle.queue_up(top, env=dict.fromkeys("BC", "group"), matrix=matrix, command="echo $A$B $C $D")
    assert heddle.outcome(job) == "succeeded"
    logs = [heddle.log_of(attempt) for attempt in heddle.attempts(job)]
    assert logs == [f"{own} group job\n" for own in ("1x", "1y", "2x", "2y")]


def test_a_one_off_learns_its_name_queue_and_size(heddle):
    names = ("HEDDLE_JOB_NAME", "HEDDLE_QUEUE", "HEDDLE_CPUS", "HEDDLE_MEM")
    result = heddle.cli("submit", "-q", "adhoc", "--cpus", 2, "--mem", "0.5G", "--follow", "--", "printenv", *names)
    assert (result.returncode, result.stdout.split()) == (0, ["printenv", "root.adhoc", "2", "512"])


def test_running_jobs_are_killed_by_queue(heddle):
    jobs = [heddle.occupy(queue="adhoc", time_limit="1h") for _ in range(2)]
    spared = heddle.occupy()
    assert heddle.cli("kill", "--queue", "adhoc", "--yes").returncode == 0
    assert [*map(heddle.outcome, jobs), heddle.finish(spared)] == ["killed", "killed", "succeeded"]
