"""Other programs' files that people give to Heddle by mistake, and what to say of each.

They are recognised by their text, because most of them are not valid YAML, or are valid only by accident.
"""

import re

from heddle.spec.problems import InvalidFile, Problem, shortened

FAIR_SCHEDULER = (
    "this is a fair-scheduler.xml, of YARN's Fair Scheduler",
    "Convert it to a capacity-scheduler.xml with `yarn fs2cs`, and give that to `heddle import`.",
)
_HEAD = 64 * 1024  # characters that are looked at
_XML_ROOT = re.compile(r"\s*(?:<\?.*?\?>\s*|<!--.*?-->\s*)*+<(\w*)", re.DOTALL)
_YARN_PROPERTY = re.compile(r"^[ \t]*yarn\.scheduler\.capacity\.[^\s=]+[ \t]*=", re.MULTILINE)
_MANIFEST = re.compile(r'^apiVersion:|\A\s*\{\s*"(?:apiVersion|kind)"', re.MULTILINE)
_MANIFEST_KIND = re.compile(r"""(?:^kind|"kind"): *["']?(\w+)""", re.MULTILINE)
_SBATCH = re.compile(r"^#SBATCH\b", re.MULTILINE)
_YAML_KEY = re.compile(r"""^[ \t]*(?:\{[ \t]*)?["']?\w+(?:["']:|:\s)""", re.MULTILINE)
_JOB_DOCS = "See docs/jobs.md."


def refuse_foreign(text: str, file: str) -> None:
    """Raises InvalidFile, with what the file is and what to do with it, if the text is another program's."""
    if found := _recognised(_head(text), has_queues="queues.yaml" in text):
        raise InvalidFile(Problem(file, 1, "", *found))


def is_yarn_properties(text: str) -> bool:
    """Whether the text is YARN's queue config as `name=value` lines, which is how Ambari shows it."""
    return bool(_YARN_PROPERTY.search(head := _head(text))) and not _YAML_KEY.search(head)


def _head(text: str) -> str:
    return text[:_HEAD].replace("\r", "\n")


def _recognised(head: str, has_queues: bool) -> tuple[str, str] | None:
    if re.match(r"\s*<[^<]", head):
        if (root := _XML_ROOT.match(head)) and root[1] == "allocations":
            return FAIR_SCHEDULER
        fix = "If it is YARN's capacity-scheduler.xml, `heddle import` converts it."
        return "XML, which is not read here", fix
    if is_yarn_properties(head):
        return "these are the properties of YARN's Capacity Scheduler", "`heddle import` converts them to a config."
    # A ConfigMap that holds YuniKorn's queues can be imported.
    if _MANIFEST.search(head) and not has_queues:
        kind = f" of kind {shortened(match[1])}" if (match := _MANIFEST_KIND.search(head)) else ""
        fix = f"A job file gives each container's `command`, `env` and `resources` under `tasks`. {_JOB_DOCS}"
        return f"this is a Kubernetes manifest{kind}, which Heddle does not read", fix
    # To YAML, `#!` and `#SBATCH` start comments, so a file of Heddle's own may have them.
    if _SBATCH.search(head) and not re.search(r"""\btasks["']?:""", head):
        options = "--time is `time_limit`, --array is `count`, and --mem and --cpus-per-task are `resources`"
        fix = f"Put its commands in a job file, under `command: |`. There, {options}. {_JOB_DOCS}"
        return "this is a Slurm sbatch script", fix
    if head.startswith("#!") and not _YAML_KEY.search(head):
        return "this is a script", f"Put it in a job file, under `command: |`. {_JOB_DOCS}"
    return None
