import pytest

from heddle.app.validate import validate_file

BY_QUEUE = "gets 5m to stop, not 1h, because that is the max_kill_grace of root.default"
BY_PREEMPTION = "gets 10s to stop, not 1h, if it is preempted"


@pytest.mark.parametrize(
    ("config", "keys", "expected"),
    [
        ("{}", "kill_grace: 1h", [BY_QUEUE, BY_PREEMPTION]),
        ("{}", "kill_grace: 1h, restartable: false", [BY_QUEUE]),
        ("{}", "kill_grace: 10s", []),
        ("preemption: {enabled: false}", "kill_grace: 1h", [BY_QUEUE]),
        ("root: {max_kill_grace: unlimited}", "kill_grace: 1h", [BY_PREEMPTION]),
        ("root: {max_kill_grace: 2h, preemption: {preemptable: false}}", "kill_grace: 1h", []),
        ("root: {max_kill_grace: 1s}", "count: 1", []),
    ],
)
def test_a_grace_that_the_file_asks_for_and_may_not_get_is_noted(config, keys, expected, tmp_path):
    (tmp_path / "heddle.yaml").write_text(config)
    (tmp_path / "job.yaml").write_text(f"tasks: [{{command: x, {keys}}}]")
    warnings = validate_file(tmp_path / "job.yaml", tmp_path / "heddle.yaml").warnings
    assert [each.key for each in warnings] == ["tasks[0].kill_grace"] * len(expected)
    assert all(words in each.cause for words, each in zip(expected, warnings, strict=True))
