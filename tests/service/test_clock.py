import pytest

from heddle.service import clock as clocks
from heddle.service.clock import DOUBT, LASTING, Clock

START = 1.8e9
DAYS_40 = 40 * 86400
EITHER_WAY = pytest.mark.parametrize("jump", [DAYS_40, -DAYS_40, 60, -60])


class Machine:
    def __init__(self, folder):
        self.file, self.boot_id = folder / "clock.json", folder / "boot_id"
        self.true_time, self.error = START, 0.0
        self.reboot()

    def reboot(self):
        self.booted = self.true_time
        self.boot_id.write_text(str(self.booted))

    def start(self, stored=0.0):
        clock = Clock(self.file, lambda: self.true_time + self.error, lambda: self.true_time - self.booted)
        clock.move_past(stored)
        return clock

    def run(self, clock, seconds):
        """Returns how far the clock is then from the true time."""
        clock.now()
        self.true_time += seconds
        return round(clock.now() - self.true_time, 2)


@pytest.fixture
def machine(tmp_path, monkeypatch):
    machine = Machine(tmp_path)
    monkeypatch.setattr(clocks, "BOOT_ID", machine.boot_id)
    return machine


def test_it_slows_down_for_a_date_that_is_a_little_behind_and_then_rejoins_it(machine):
    clock = machine.start()
    machine.error = -5
    assert [machine.run(clock, 10), machine.run(clock, 100)] == [-1, -5]


def test_no_two_readings_are_equal_and_none_is_before_what_is_stored(machine):
    clock = machine.start(stored=1.9e9)
    assert 1.9e9 < clock.now() < clock.now()


@EITHER_WAY
def test_a_passing_jump_is_logged_and_ignored(machine, jump, caplog):
    clock = machine.start()
    machine.error = jump
    assert (machine.run(clock, LASTING - 1), clock.correction) == (0, 0)
    machine.error = 0
    assert (machine.run(clock, LASTING), clock.correction) == (0, 0)
    assert [message[:19] for message in caplog.messages] == ["the date has jumped", "the date is right a"]


@EITHER_WAY
def test_a_restart_inside_a_jump_keeps_the_time(machine, jump):
    stored = machine.start().now()
    machine.true_time += 5000
    machine.error = jump
    assert machine.run(machine.start(stored), 1) == 0


@EITHER_WAY
def test_a_lasting_jump_is_followed_also_after_a_restart(machine, jump):
    clock = machine.start()
    machine.error = jump
    machine.run(clock, LASTING)
    clock.correct(clock.correction)
    assert (machine.run(clock, 1), machine.run(machine.start(), 1)) == (jump, jump)


def test_a_date_that_keeps_jumping_is_never_followed(machine):
    clock = machine.start()
    for days in range(1, 5):
        machine.error = days * 86400
        assert (machine.run(clock, LASTING / 2), clock.correction) == (0, 0)


def test_a_step_forward_is_doubted_for_a_day_also_after_a_restart(machine):
    clock = machine.start()
    machine.error = DAYS_40
    machine.run(clock, LASTING)
    clock.correct(clock.correction)
    clock = machine.start(clock.now())
    assert clock.sure_now() == pytest.approx(machine.true_time, abs=1)
    machine.run(clock, DOUBT)
    assert clock.sure_now() == pytest.approx(machine.true_time + DAYS_40, abs=1)


def test_after_a_reboot_a_later_date_is_followed_but_doubted(machine):
    stored = machine.start().now()
    machine.true_time += DAYS_40
    machine.reboot()
    clock = machine.start(stored)
    assert (machine.run(clock, 0), round(clock.sure_now())) == (0, START)


def test_a_machine_that_boots_with_an_early_date_follows_its_correction_at_once(machine):
    stored = machine.start().now()
    machine.true_time += 300
    machine.reboot()
    machine.error = -START
    clock = machine.start(stored)
    assert machine.run(clock, 5) == -300
    machine.error = 0
    assert machine.run(clock, 1) == 0


@pytest.mark.parametrize("text", ["", "[]", '{"boot": 1}', "\0\0"])
def test_a_damaged_file_is_passed_over(machine, text):
    machine.file.write_text(text)
    assert machine.run(machine.start(), 1) == 0
