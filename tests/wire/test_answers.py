import pytest

from heddle.core.values import refusals, waits
from heddle.wire import answers


@pytest.mark.parametrize(
    ("reason", "names", "detail"),
    [
        (waits.JobsAhead("g", "root.a", ("j-1", "j-2"), total=2, fair=True), ["j-1", "j-2"], "fair"),
        (refusals.NotRestartable("j-1", "g", 3), ["j-1", "3"], None),
        (waits.MaxRunningJobs(waits.Owner("root"), running=1, maximum=1, place_in_line=2), ["2"], None),
    ],
)
def test_a_reasons_jobs_and_place_in_line_are_among_its_names(reason, names, detail):
    told = answers.Reason.explaining(reason, 0.0).model_dump(mode="json")
    assert (told["names"], told["detail"]) == (names, detail)
    assert told.keys().isdisjoint({"jobs", "place_in_line"})
