from heddle.api.rate import RateLimit
from heddle.settings import ApiSettings


def test_room_comes_back_at_the_rate_and_up_to_the_burst():
    limit = RateLimit()
    assert [limit.take("u1", now, 2, 2) for now in (0, 0, 0, 0.25, 0.5)] == [0, 0, 0.5, 0.25, 0]
    assert [limit.take("u1", 100, 2, 2) for _ in range(3)] == [0, 0, 0.5]


def test_the_default_lets_a_script_submit_hundreds_at_once():
    limit, api = RateLimit(), ApiSettings()
    assert not any(limit.take("u1", 0, api.submissions_per_second, api.submission_burst) for _ in range(900))
