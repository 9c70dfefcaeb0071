from heddle.core.values.reasons import Code
from tests.core.rig import Rig, group, nodes


def test_a_gang_starts_where_only_a_mixed_packing_fits():
    rig = Rig("", nodes(2, 10))
    gang = rig.add(group(2, cpus=4), group(4, cpus=3), gang=True)
    rig.wait()
    assert rig.hosts(gang) == ["n0"] * 3 + ["n1"] * 3


def test_strict_members_are_matched_to_their_hosts():
    rig = Rig("", nodes(3, 1))
    choices = [["n0", "n2"], ["n0", "n1"], ["n0", "n1"]]
    gang = rig.add(items=[{"prefer": {"hosts": hosts, "strict": True}} for hosts in choices], gang=True)
    rig.wait()
    assert rig.hosts(gang) == ["n0", "n1", "n2"]


def test_a_gang_that_no_packing_fits_says_so():
    rig = Rig("", nodes(2, 10))
    gang = rig.add(group(2, cpus=7), group(1, cpus=6), gang=True)
    rig.wait()
    assert rig.why(gang).code is Code.GANG_TOO_BIG
