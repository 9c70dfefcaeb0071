import pytest

from tests.faults.short_run import short_run


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_nothing_is_lost_or_left_over_and_only_the_clusters_faults_cause_reruns(tmp_path):
    for result in short_run("sqlite", tmp_path):
        assert not result.violations, "\n".join(result.violations)
        assert result.under_load
