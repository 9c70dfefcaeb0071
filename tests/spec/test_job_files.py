import json

import pytest

from heddle.app.validate import validate_file
from heddle.settings import FileLimits
from heddle.spec.config import parse_config
from heddle.spec.job import parse_job
from heddle.spec.problems import InvalidFile


def job(first=(), second=(), **keys):
    groups = [{"name": "map", "outputs": "out", **dict(first)}, {"name": "reduce", **dict(second)}]
    return json.dumps({"tasks": [{"command": "true", **group} for group in groups], **keys})


def test_paths_are_made_plain_and_inputs_are_waited_for():
    spec = parse_job(job(second={"inputs": "map"}, files=["./lib/", "lib", "a//b", "./"]))
    assert spec.files == ("lib", "a/b", ".")
    assert (spec.groups[0].outputs, spec.groups[1].inputs, spec.groups[1].after) == (("out",), ("map",), ("map",))


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (job(files=["../lib"]), "leads outside the folder"),
        (job(files=["lib\\a.py"]), "has a backslash"),
        (job({"outputs": "/tmp/out"}), "leads outside the folder"),
        (job({"outputs": "part-$HEDDLE_TASK_INDEX"}), "has a variable"),
        (job({"outputs": "stdout"}), "of Heddle's own"),
        (job({"files": "a.py"}), "belongs to the job"),
        (job({"inputs": "reduce"}), "has no `outputs`"),
        (job(second={"inputs": "mop"}), "no group is called `mop`"),
        (job(second={"inputs": "map"}, gang=True), "Remove `inputs` or `gang`"),
    ],
)
def test_mistakes_in_a_job(text, complaint):
    with pytest.raises(InvalidFile, match=complaint) as refusal:
        parse_job(text)
    assert len(refusal.value.problems) == 1


def test_validate_looks_for_the_files_beside_the_job(tmp_path):
    (file := tmp_path / "job.yaml").write_text(job(files=["etl.py"]))
    with pytest.raises(InvalidFile, match=r"no file matches `etl\.py`"):
        validate_file(file)
    (tmp_path / "etl.py").touch()
    assert validate_file(file).kind == "job"


def test_the_store_and_its_limits_in_a_config(tmp_path):
    config = parse_config("files: {store: blobs/, max_file: 1.5G, min_free: 0}", folder=tmp_path)
    assert (config.file_store, config.file_limits) == (tmp_path / "blobs", FileLimits(3 << 29, min_free=0))
    assert parse_config("files: {store: 's3://jobs/heddle/'}").file_store == "s3://jobs/heddle"


@pytest.mark.parametrize(
    ("files", "complaint"),
    [
        ("store: 'gs://jobs'", "neither a folder nor a place in S3"),
        ("region: eu", "only a store in S3"),
        ("store: 's3://jobs', access_key: a", "needs `access_key` and `secret_file`"),
        ("store: 's3://jobs', max_file: 6G", "at most 5 GiB"),
    ],
)
def test_mistakes_in_a_config(files, complaint):
    with pytest.raises(InvalidFile, match=complaint):
        parse_config(f"files: {{{files}}}")


@pytest.mark.parametrize(("files", "said"), [("", True), ("files: {store: /mnt/shared}", False)])
def test_validate_says_that_standbys_need_a_shared_store(tmp_path, files, said):
    (file := tmp_path / "heddle.yaml").write_text(f"store: postgresql://db/heddle\n{files}")
    assert any("`files.store`" in str(note) for note in validate_file(file).notes) == said
