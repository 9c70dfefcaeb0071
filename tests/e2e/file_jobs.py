"""A job that uses every kind of file, for the tests of each store."""

import hashlib
import json
import random

from tests.e2e.stage import SMALL

MAP = """\
#!/bin/sh -e
test -d kit/empty
echo "$HEDDLE_TASK_INDEX $(cat 'kit/é +%.txt')" >"part-$HEDDLE_TASK_INDEX.txt"
mkdir deep && cp kit/big deep/big && chmod 750 deep/big && touch deep/nothing
"""


def submit(heddle, folder, *groups, **job):
    tasks = [{"resources": SMALL, **group} for group in groups]
    (folder / "job.yaml").write_text(json.dumps({"queue": "prod", "tasks": tasks, **job}))
    result = heddle.cli("submit", folder / "job.yaml")
    assert result.returncode == 0, result.stderr
    return result


def check_map_reduce(heddle, folder, executor):
    """Runs the job and submits it again. Returns its id."""
    big = random.Random(executor).randbytes(3_000_000)
    (folder / "kit/empty").mkdir(parents=True)
    (folder / "kit/big").write_bytes(big)
    (folder / "kit/é +%.txt").write_text(executor)
    (folder / "map.sh").write_text(f"{MAP}# {executor}\n")
    (folder / "map.sh").chmod(0o755)
    groups = (
        {"name": "map", "count": 3, "command": "./map.sh", "outputs": ["part-*.txt", "deep"]},
        {
            "name": "reduce",
            "inputs": ["map"],
            "command": "cat inputs/map/*/part-*.txt >all.txt && sha256sum <inputs/map/2/deep/big >sum.txt",
            "outputs": ["*.txt"],
        },
    )
    first = submit(heddle, folder, *groups, files=["map.sh", "kit/"], executor=executor)
    job = first.stdout.strip()
    assert first.stderr == "Uploaded 3 files (2.861 MiB).\n"
    assert heddle.outcome(job) == "succeeded", heddle.attempts(job)

    got = folder / "got"
    assert heddle.cli("get", job, "--to", got).stderr == f"Saved 11 files (8.583 MiB) in {got}.\n"
    assert (got / "reduce/0/all.txt").read_text() == "".join(f"{index} {executor}\n" for index in range(3))
    assert (got / "reduce/0/sum.txt").read_text().split()[0] == hashlib.sha256(big).hexdigest()
    assert ((got / "map/1/deep/big").read_bytes(), (got / "map/1/deep/big").stat().st_mode & 0o777) == (big, 0o750)

    again = submit(heddle, folder, {"command": "true"}, files=["kit", "*.sh"])
    assert again.stderr == "Uploaded nothing. The store already had 3 files.\n"
    return job
