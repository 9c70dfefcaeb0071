"""The executor as one file, which agents fetch from the scheduler."""

import hashlib
import io
import marshal
import zipfile
from dataclasses import dataclass
from functools import cache
from importlib import resources, util

PACKAGE = "heddle_executor"
MAIN = f"import {PACKAGE}.__main__"
UNCHECKED_HASH = (1).to_bytes(4, "little")  # a .pyc's flags: use it without looking at its source
# Later formats record which objects the process happens to share, so two schedulers could build different bytes.
MARSHAL_FORMAT = 2
# What the agent runs. It comes with the launch, while the bundle may come over plain HTTP. Any Python 3 can read it.
CHECK_AND_IMPORT = f"""\
import hashlib, os, sys
_, path, expected = sys.argv
with open(path, "rb") as file:
    found = hashlib.sha256(file.read()).hexdigest()
if found != expected:
    sys.exit("heddle executor: not run, because its bundle has the SHA-256 %s, not %s" % (found, expected))
sys.path.insert(0, os.path.abspath(path))
{MAIN}"""


@dataclass(frozen=True, slots=True)
class Bundle:
    content: bytes
    sha256: str

    @property
    def name(self) -> str:
        """The file's name, which changes with its content because agents cache it by its URL."""
        return f"heddle-executor-{self.sha256[:16]}.pyz"


@cache
def bundle() -> Bundle:
    """A zipapp with the sources, and with bytecode that spares compiling them on agents that have our Python."""
    sources = {"__main__.py": MAIN.encode()}
    for file in sorted(resources.files(PACKAGE).iterdir(), key=lambda file: file.name):
        if file.name.endswith(".py"):
            sources[f"{PACKAGE}/{file.name}"] = file.read_bytes()
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for path, source in sources.items():
            archive.writestr(zipfile.ZipInfo(path), source)
            archive.writestr(zipfile.ZipInfo(path + "c"), _bytecode(path, source))
    return Bundle(content.getvalue(), hashlib.sha256(content.getvalue()).hexdigest())


def command(python: str, path: str) -> list[str]:
    """The arguments that run the bundle at `path` only if it is ours, unaffected by the site's packages and locale."""
    return [python, "-ISXutf8", "-c", CHECK_AND_IMPORT, path, bundle().sha256]


def _bytecode(path: str, source: bytes) -> bytes:
    code = compile(source, path, "exec", dont_inherit=True, optimize=0)
    return util.MAGIC_NUMBER + UNCHECKED_HASH + util.source_hash(source) + marshal.dumps(code, MARSHAL_FORMAT)
