"""Prints pip constraints that hold each dependency at the lowest version that pyproject.toml allows.

The test tools keep their versions from constraints.txt. Indirect dependencies are left to pip, as they are for users.
"""

import re
import sys
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[1]

project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
extras = project["optional-dependencies"]
tools = {name.lower() for name in extras["test"]}

for requirement in [*project["dependencies"], *extras["postgresql"], *extras["s3"]]:
    if not (match := re.match(r"([\w.-]+)(?:\[.*\])?>=([\w.]+)", requirement)):
        sys.exit(f"pyproject.toml gives no lowest version for {requirement}")
    print(f"{match[1]}=={match[2]}")
for pin in (ROOT / "constraints.txt").read_text().splitlines():
    if pin.partition("==")[0].lower() in tools:
        print(pin)
