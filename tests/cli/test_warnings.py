"""Warnings of likely mistakes go to stderr, and change neither the output nor the exit code."""

import re

from tests.api.live import job, unfit

UNEXPANDED = job(env={"TOOLS": "$HOME/tools"})


def test_submit_prints_only_the_id_on_stdout(heddle, job_file, signed_in):
    result = heddle("submit", file := job_file(unfit()))
    assert (result.code, bool(re.fullmatch(r"\S+\n", result.out))) == (0, True)
    assert result.err.startswith(f"warning: {file}:1: tasks[0].resources: A task of main can never fit")


def test_validate_warns_of_a_valid_file(heddle, job_file):
    result = heddle("validate", file := job_file(UNEXPANDED), "--json")
    assert (result.code, [each["key"] for each in result.json["warnings"]]) == (0, ["tasks[0].env.TOOLS"])
    assert heddle("validate", file).err.startswith(f"warning: {file}:1: tasks[0].env.TOOLS: ")


def test_run_warns_and_goes_on(heddle, job_file):
    result = heddle("run", job_file(UNEXPANDED))
    assert (result.code, result.err.count("warning: ")) == (0, 1)
