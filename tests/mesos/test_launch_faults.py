import pytest

from heddle.core.values.events import Status
from heddle.core.values.records import Report
from heddle.mesos.launch_faults import LaunchFaults

NO_ACCOUNT = "Failed to create executor directory '/x': Failed to chown directory to 'u1': No such user 'u1'"
FULL_DISK = "Failed to create executor directory '/x': No space left on device"


def judged(report, message="", fixed_account=False, wait_status=None, **update):
    faults = LaunchFaults("http://u1:secret@heddle:8089/executor/x.pyz", fixed_account)
    faults.note_exit("e1", wait_status)
    faults.judge(status := Status("t1", report, message=message), {"state": "TASK_FAILED", **update}, "e1")
    return status


@pytest.mark.parametrize(
    ("status", "expected"),
    [
        (judged(Report.LAUNCH_FAILED, FULL_DISK), True),
        (judged(Report.LAUNCH_FAILED, reason="REASON_EXECUTOR_REGISTRATION_TIMEOUT"), True),
        (judged(Report.EXECUTOR_ENDED, wait_status=256), True),
        (judged(Report.DROPPED), True),
        (judged(Report.LAUNCH_FAILED, NO_ACCOUNT, fixed_account=True), True),
        (judged(Report.INVALID, fixed_account=True, reason="REASON_TASK_UNAUTHORIZED"), True),
        (judged(Report.LAUNCH_FAILED, NO_ACCOUNT), False),
        (judged(Report.INVALID, reason="REASON_TASK_UNAUTHORIZED"), False),
        (judged(Report.EXECUTOR_ENDED, wait_status=9), False),
        (judged(Report.LAUNCH_FAILED, "Failed to fetch", source="SOURCE_EXECUTOR"), False),
        (judged(Report.OUT_OF_MEMORY), False),
    ],
)
def test_whose_fault_a_failure_is(status, expected):
    assert status.cluster_fault is expected
    assert not (expected and status.report is Report.INVALID)  # which would fail the job at once


def test_a_failed_fetch_names_the_address_without_its_login():
    assert "from heddle:8089; check `public.url`" in judged(Report.LAUNCH_FAILED, "Failed to fetch all URIs").diagnosis
