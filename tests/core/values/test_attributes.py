import pytest

from heddle.core.values.attributes import canonical
from tests.core.rig import Rig, node


@pytest.mark.parametrize(
    ("typed", "kept"),
    [("1.10", "1.1"), ("07", "7"), ("1e3", "1000"), (7.0, "7"), ("1.10.2", "1.10.2"), ("v07", "v07"), ("nan", "nan")],
)
def test_only_what_looks_like_a_number_is_respelt(typed, kept):
    assert canonical(typed) == kept


@pytest.mark.parametrize("spelling", ["07", "7"])
@pytest.mark.parametrize(
    ("keys", "host"),
    [
        ({"constraints": [{"attribute": "shelf", "equals": "07"}]}, "seventh"),
        ({"constraints": [{"attribute": "shelf", "not": ["07"]}]}, "other"),
        ({"prefer": {"racks": ["07"], "strict": True}}, "seventh"),
    ],
)
def test_a_number_matches_however_it_is_spelt(spelling, keys, host):
    rig = Rig("", [node("other"), node("seventh", rack=spelling, attributes={"shelf": spelling})])
    job = rig.add(count=8, **keys)
    rig.wait()
    assert rig.hosts(job) == [host] * 4


def test_a_label_that_looks_like_a_number_finds_its_nodes():
    rig = Rig("labels: {exclusive: [1.10]}", [node("other"), node("new", attributes={"label": "1.1"})])
    job = rig.add(label="1.10")
    rig.wait()
    assert rig.hosts(job) == ["new"]
