from heddle.core.values.events import ImageSupport
from heddle.core.values.reasons import Code
from tests.core.rig import Rig, nodes


def test_tasks_with_an_image_wait_for_a_node_that_can_run_them():
    rig = Rig("{}", nodes(2))
    rig.do(ImageSupport("n0", False))
    rig.do(ImageSupport("n1", False))
    job, plain = rig.add(count=6, image="tiny"), rig.add(run_time=1)
    rig.wait(10)
    assert (rig.why(job).code, rig.why(job).requirements) == (Code.NO_MATCHING_NODE, ("container images",))
    assert (len(rig.of(job)), len(rig.of(plain))) == (0, 1)
    rig.do(ImageSupport("n1", True))
    rig.wait(10)
    assert [attempt.hostname for attempt in rig.live(job)] == ["n1"] * 4
