import os

import pytest

from heddle.local import sandboxes

DAY = 86400


@pytest.mark.parametrize(("today", "kept"), [(10, [9, 10]), (50, [9, 10]), (5, [1, 9, 10])])
def test_a_wrong_date_removes_no_recent_sandbox(tmp_path, monkeypatch, today, kept):
    made = {day: sandboxes.create(tmp_path, "framework", f"executor{day}") for day in (1, 9, 10)}
    for day, sandbox in made.items():
        os.utime(sandbox.parents[1], (day * DAY, day * DAY))
    monkeypatch.setattr(sandboxes.time, "time", lambda: today * DAY)
    sandboxes.collect_old(tmp_path)
    assert [day for day, sandbox in made.items() if sandbox.exists()] == kept
