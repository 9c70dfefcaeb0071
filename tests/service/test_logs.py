import json
import logging

from heddle.core.values.records import Report
from heddle.service import logs
from tests.waiting import wait_until

RECORD = logging.makeLogRecord(
    {"name": "heddle", "levelname": "INFO", "msg": "audit", "job": "j-1", "user": "a b\n\x1b[2J\x9b", "task": None}
)


def test_users_text_cannot_forge_a_line():
    line = logs.Lines("text").format(RECORD)
    assert line.endswith(r'info    audit job=j-1 user="a b\n\u001b[2J\u009b"')
    assert line.isprintable()


def test_json_lines_carry_each_fact():
    line = json.loads(logs.Lines("json").format(RECORD))
    assert line.pop("time").endswith("Z")
    assert line == {"level": "info", "logger": "heddle", "message": "audit", "job": "j-1", "user": RECORD.user}


def test_a_failure_is_logged_with_its_job_and_task(rig, caplog):
    caplog.set_level(logging.INFO, "heddle.jobs")
    rig.service.observers.append(logs.log_cycle)
    job = rig.submit().id
    rig.report(attempt := rig.launch(), Report.FAILED)
    wait_until(lambda: "job failed" in caplog.messages)
    assert [(each.message, each.job, getattr(each, "task", None)) for each in caplog.records] == [
        ("job submitted", job, None),
        ("task failed", job, attempt),
        ("job failed", job, None),
    ]
