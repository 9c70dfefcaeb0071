import pickle

from heddle.core.values.reasons import Code
from tests.core.rig import Rig, group, nodes


def test_the_state_is_plain_data_so_that_a_copy_of_it_decides_the_same():
    def busy():
        rig = Rig("queues: {a: {}, b: {order: fair}}", nodes(3))
        rig.add(queue="a", count=30, run_time=50, prefer={"hosts": ["n0"]})
        rig.add(queue="b", count=3, cpus=2, gang=True, run_time=20, at=10)
        rig.add(queue="b", cpus=4, user="u2", run_time=20, at=11)
        rig.run(20)
        return rig

    original, copied = busy(), busy()
    assert copied.scheduler.state.holds.all
    copied.scheduler = pickle.loads(pickle.dumps(copied.scheduler))
    for rig in (original, copied):
        rig.run(1000)
    launches = [
        {key: (each.launched, each.hostname) for key, each in rig.attempts.items()} for rig in (original, copied)
    ]
    assert launches[0] == launches[1]
    assert not copied.scheduler.jobs


def test_a_gangs_search_goes_on_in_a_copy_of_the_state():
    rig = Rig("", nodes(20, 10), budget=1)
    gang = rig.add(group(20, cpus=4), group(40, cpus=3), gang=True)
    rig.wait(0.01)
    assert rig.why(gang).code is Code.GANG_PACKING
    rig.wait(0.01)
    rig.scheduler = pickle.loads(pickle.dumps(rig.scheduler))
    rig.wait(5)
    assert rig.running(gang) == 60
