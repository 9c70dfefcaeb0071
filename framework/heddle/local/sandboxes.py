"""Executors' folders: making them, fetching into them, reading from them and collecting them."""

import shutil
import time
import uuid
from base64 import b64encode
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import urlopen

from heddle.local.schema import Rejected
from heddle.mesos.resources import Json

FETCH_TIMEOUT = 60.0
LONGEST_READ = 1 << 16
KEPT_FOR = 7 * 24 * 3600.0


def create(root: Path, framework_id: str, executor_id: str) -> Path:
    sandbox = root / "frameworks" / framework_id / "executors" / executor_id / "runs" / uuid.uuid4().hex
    sandbox.mkdir(parents=True)
    latest = sandbox.with_name("latest")
    latest.unlink(missing_ok=True)
    latest.symlink_to(sandbox.name)
    return sandbox


def fetch(uri: Json, sandbox: Path) -> None:
    """Copy an executor's bundle into its sandbox. The executor fetches its tasks' files itself."""
    source = uri["value"]
    is_url = "://" in source
    target = sandbox / (uri.get("output_file") or Path(urlsplit(source).path if is_url else source).name)
    try:
        if not target.resolve().is_relative_to(sandbox):
            raise ValueError("its output_file is outside the sandbox")
        target.parent.mkdir(parents=True, exist_ok=True)
        if is_url and not source.startswith("file://"):
            with urlopen(source, timeout=FETCH_TIMEOUT) as response, target.open("wb") as file:
                shutil.copyfileobj(response, file)
        else:
            shutil.copy(source.removeprefix("file://"), target)
    except Exception as error:  # each protocol has errors of its own
        raise OSError(f"Failed to fetch {source}: {error}") from error


def read(root: Path, path: str, offset: int, length: int = LONGEST_READ) -> Json:
    """The path is the virtual one, /frameworks/..., or the real one."""
    file = (root / (path[1:] if path.startswith("/frameworks/") else path)).resolve()
    if not (file.is_relative_to(root) and file.is_file()):
        raise Rejected("no such file in a sandbox", 404)
    if min(offset, length) < 0:
        raise Rejected("the offset and length can't be negative")
    with file.open("rb") as stream:
        stream.seek(offset)
        data = stream.read(min(length, LONGEST_READ))
    return {"size": file.stat().st_size, "data": b64encode(data).decode()}


def collect_old(root: Path) -> None:
    for executor in root.glob("frameworks/*/executors/*"):
        if executor.stat().st_mtime < time.time() - KEPT_FOR:
            shutil.rmtree(executor, ignore_errors=True)
