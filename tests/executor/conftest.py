from contextlib import closing

import pytest

from heddle_executor import downloads
from tests.executor.mock_agent import MockAgent
from tests.file_server import FileServer


@pytest.fixture
def agent(tmp_path):
    with closing(MockAgent(tmp_path)) as agent:
        yield agent


@pytest.fixture
def server():
    with FileServer() as server:
        yield server


@pytest.fixture
def fetch(tmp_path, monkeypatch):
    """Fetches a URL as `got` in the current folder, with no pause between tries. Returns the failure, if any."""
    (tmp_path / "sandbox").mkdir()
    monkeypatch.chdir(tmp_path / "sandbox")
    monkeypatch.setattr(downloads, "PAUSES", (0, 0))
    monkeypatch.setenv("no_proxy", "*")
    return lambda url, shared=False: downloads.fetch_all([{"url": str(url), "name": "got"}], shared)
