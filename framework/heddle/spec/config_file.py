"""The shape of a config file. A key that it leaves out keeps the default of the value that is built from it.

No message here quotes an address, a URL or a secret: the first two may hold the third.
"""

import re
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar
from urllib.parse import SplitResult, urlsplit

from pydantic import Field

from heddle.core.values.policy import NodePolicy, Percent
from heddle.settings import Address
from heddle.spec import fields, units
from heddle.spec.fields import Count, Factor, Flag, Name, Names, Period, Positive, Resources, Seconds, Span, read_by
from heddle.spec.images import REGISTRY
from heddle.spec.model import Model
from heddle.spec.problems import Bad
from heddle.spec.queue_file import Access, Queue, QueueName, Root, ShortRule, percent
from heddle.spec.webhooks import read_allowed

MAX_EMBEDDED_NODES = 64
MAX_RULES = 1000
_STRING: fields.Schema = {"type": "string"}
_HOST = r"(?:[\w.-]+|\[[0-9A-Fa-f:.]+\])"
_ZOOKEEPER = re.compile(rf"zk://(?:[^@:]+:.+@)?{_HOST}(?::[0-9]{{1,5}})?(?:,{_HOST}(?::[0-9]{{1,5}})?)*(?:/[^/\s]+)+")


def _split(url: str, fix: str) -> SplitResult:
    try:
        parts = urlsplit(url)
        if parts.hostname and re.fullmatch(rf"{_HOST}(?::[0-9]+)?", parts.netloc):
            _ = parts.port  # raises if it is out of range
            return parts
    except ValueError:
        pass
    raise Bad("not a host and port", fix)


def _masters(value: object) -> tuple[str, ...]:
    typed = ",".join(fields.list_of(fields.text)(value)).strip()
    if typed.startswith("zk://"):
        if not _ZOOKEEPER.fullmatch(url := re.sub(r",\s+", ",", typed).rstrip("/")):
            raise Bad("not a ZooKeeper URL", "Write it like zk://zk1:2181,zk2:2181/mesos, with the path.")
        return (url,)
    if "@" in typed:
        raise Bad("a master's address holds no credentials", "Use `principal` and `secret_file`.")
    return tuple(_master(master.strip()) for master in typed.split(","))


def _master(text: str) -> str:
    fix = "Write it like master1:5050,master2:5050 or https://master1:5050."
    parts = _split(text if "://" in text else f"//{text}", fix)
    if parts.scheme not in ("", "http", "https") or parts.path.strip("/") or parts.query or parts.port == 0:
        raise Bad("not a master's address", fix)
    return (f"{parts.scheme}://" if parts.scheme else "") + parts.netloc + ("" if parts.port else ":5050")


def _address(value: object) -> Address:
    fix = 'Write it like "127.0.0.1:8088". Port 0 takes any free one.'
    parts = _split(f"//{fields.text(value).strip()}", fix)
    if parts.port is None or parts.path:
        raise Bad("not a host and port", fix)
    return Address(parts.hostname or "", parts.port)


def _url(value: object) -> str:
    fix = "Write it like https://heddle.example.com:8088."
    parts = _split(typed := fields.name(value, 1024), fix)
    if parts.scheme not in ("http", "https") or parts.query or parts.fragment:
        raise Bad("not an HTTP URL", fix)
    return typed.rstrip("/")


def _store(value: object) -> str:
    typed = re.sub("^postgres:", "postgresql:", fields.name(value, 4096))
    if not re.match(r"postgresql(\+psycopg)?://|sqlite:///.", typed):
        raise Bad("not a database's URL", "Write postgresql://USER@HOST/DATABASE, or leave it out for SQLite.")
    return typed


def _file_store(value: object) -> str:
    typed = fields.name(value, 4096)
    if "://" in typed and not re.fullmatch(r"s3://[A-Za-z0-9][\w.-]{1,254}(?:/[^/?#]+)*/?", typed):
        raise Bad("neither a folder nor a place in S3", "Write a path, or s3://BUCKET/PREFIX.")
    return typed.rstrip("/") or typed


def _role(value: object) -> str:
    typed = fields.name(value, 255)
    parts = typed.split("/")
    if typed != "*" and any(part in ("", ".", "..", "*") or re.search(r"^-|[\s\\]", part) for part in parts):
        raise Bad("Mesos allows no role of this name", "Write it like `batch` or `eng/batch`.")
    return typed


def _word(value: object) -> str:
    if not re.fullmatch(r"\w[\w.@-]*\$?", typed := fields.name(value)):
        raise Bad("not a name that can stand here", "Use letters, digits and `_.-`.")
    return typed


def _max_nodes(value: object) -> Percent | int:
    found = percent(typed := fields.scalar(value)) or units.parse_integer(typed)
    if isinstance(found, int) and found < 0:
        raise Bad("must be at least 0")
    return found


def _agent_path(value: object) -> str:
    if not re.fullmatch(r"(?:/[^/:,]+)+/?", typed := fields.name(value, 4096)):
        raise Bad("not a folder's whole path", "Start it with `/`, and use no `:` or `,`.")
    return typed.rstrip("/")


def _registry(value: object) -> str:
    if not REGISTRY.fullmatch(typed := fields.name(value)):
        raise Bad("not a registry's host", "Write it as in an image's name: registry.example or registry.example:5000.")
    return typed


AgentPath = Annotated[str, read_by(_agent_path, {"type": "string", "pattern": "^/"})]
File = Annotated[str, read_by(lambda value: fields.name(value, 4096), fields.TEXT)]
Listen = Annotated[Address, read_by(_address, {"type": "string", "pattern": ":[0-9]+ *$"})]
Url = Annotated[str, read_by(_url, {"type": "string", "pattern": "^https?://"})]
Word = Annotated[str, read_by(_word, fields.TEXT)]


class Login(Model):
    principal: Name | None = None
    secret: Annotated[str, read_by(fields.text, fields.TEXT)] | None = Field(default=None, repr=False)
    secret_file: File | None = None


class Mesos(Login):
    never_empty: ClassVar[frozenset[str]] = frozenset({"master"})
    hints: ClassVar[Mapping[str, str]] = {"password": "Did you mean `secret`?", "user": "Did you mean `principal`?"}

    master: Annotated[tuple[str, ...], read_by(_masters, fields.one_or_more(_STRING))] = Field(default=(), repr=False)
    """host:port of each master, or zk://... Without it, Heddle starts its embedded cluster."""
    scheme: Annotated[str, fields.one_of("http", "https")] | None = None
    """How to reach agents, and masters whose address doesn't say."""
    role: Annotated[str, read_by(_role, fields.TEXT)] | None = None
    rack_attribute: Name | None = None
    operator: Login | None = None
    """For the master's operator API, if that takes another login."""
    agent: Login | None = None
    """For reading logs from agents, if they take another login."""
    ca_file: File | None = None
    framework_name: Name | None = None
    failover_timeout: Period | None = None
    """How long Mesos keeps our tasks running with no scheduler."""
    python: File | None = None
    """The command that starts Python on agents."""
    total: Resources | None = None
    """Stands in for the size of the cluster that the master reports."""


class Node(Model):
    name: Word
    rack: Word | None = None
    resources: Resources = Field(default_factory=dict)
    attributes: fields.Attributes = Field(default_factory=dict)


class Embedded(Model):
    nodes: Annotated[list[Node], Field(min_length=1, max_length=MAX_EMBEDDED_NODES)] | None = None
    trusted: Access | None = None
    """Who may run tasks, beside admins. A task has all the powers of the account that started Heddle."""


class Tls(Model):
    cert_file: File
    key_file: File


class Listener(Model):
    never_empty: ClassVar[frozenset[str]] = frozenset({"tls"})

    listen: Listen | None = None
    url: Url | None = None
    """Where others reach it, if not at `listen`."""
    tls: Tls | None = None
    behind_proxy: Flag | None = None
    """A proxy in front of it does TLS."""


class Public(Listener):
    ca_file: File | None = None
    """The CA of the proxy at `url`, if agents don't trust it already."""


class Api(Listener):
    hints: ClassVar[Mapping[str, str]] = {
        "proxy": "Did you mean `behind_proxy`?",
        **dict.fromkeys(("host", "port"), 'Write it like `listen: "127.0.0.1:8088"`.'),
    }

    submissions_per_second: Factor | None = None
    """Of each user."""
    submission_burst: Positive | None = None


class Secrets(Model):
    key_file: File | None = None
    """The keys that encrypt secrets, one on each line. Schedulers on PostgreSQL need it."""


class Files(Model):
    never_empty: ClassVar[frozenset[str]] = frozenset({"store"})

    store: Annotated[str, read_by(_file_store, fields.TEXT)] | None = None
    """A folder, or s3://BUCKET/PREFIX. The default is `files` in `state_dir`."""
    endpoint: Url | None = None
    """Of an S3 server other than Amazon's. Users and agents must reach it too."""
    region: Name | None = None
    access_key: Name | None = None
    secret_file: File | None = None
    """Holds the secret of `access_key`. Without the two, the S3 library looks in its usual places."""
    max_file: fields.Size | None = None
    max_per_user: fields.Size | None = None
    min_free: fields.Size | None = None
    """What a folder store leaves free on its disk."""


class Notify(Model):
    hints: ClassVar[Mapping[str, str]] = dict.fromkeys(("url", "on"), "It belongs under a job's `notify`.")

    allow: Annotated[list[str], read_by(fields.list_of(read_allowed), fields.one_or_more(_STRING))] | None = None
    """The URLs that jobs' notices may go to. Each covers those below it. With none, no notice is sent."""
    ca_file: File | None = None
    """Certificates to trust, beside the public authorities."""
    proxy: Url | None = None
    """An HTTP proxy for notices. Those in the environment are not used."""


class Volume(Model):
    path: AgentPath
    at: AgentPath | None = None
    """Where it appears in the image. The default is `path`."""
    writable: Flag = False


class Registry(Login):
    hints: ClassVar[Mapping[str, str]] = Mesos.hints

    host: Annotated[str, read_by(_registry, _STRING)]


class Images(Model):
    runtime: Annotated[str, fields.one_of("mesos", "apptainer")] | None = None
    """The default is `mesos`, but `apptainer` on the embedded cluster."""
    volumes: list[Volume] = Field(default_factory=list)
    """Folders of the agent that every step in an image finds."""
    registries: list[Registry] = Field(default_factory=list)
    """Logins to private registries."""
    apptainer: File | None = None
    """The command that starts Apptainer on agents."""
    folder: AgentPath | None = None
    """On agents: Apptainer takes images from NAME.sif or NAME.tar there, and from no registry."""


class Log(Model):
    format: Annotated[str, fields.one_of("text", "json")] | None = None
    level: Annotated[str, fields.one_of("debug", "info", "warning", "error")] | None = None


class Locality(Model):
    node_delay: Seconds | None = None
    """How long a task waits for a preferred host before it takes the same rack."""
    rack_delay: Seconds | None = None
    """How much longer it waits before it goes anywhere."""


class Reservations(Model):
    per_job: Count | None = None
    max_nodes: (
        Annotated[Percent | int, read_by(_max_nodes, fields.matching(f"{units.NUMBER} *%?", "integer", minimum=0))]
        | None
    ) = None
    patience: Period | None = None
    backfill: Flag | None = None
    lend_after: Period | None = None


class Preemption(Model):
    enabled: Flag | None = None
    delay: Seconds | None = None
    """How long a queue stays below its guarantee before it takes capacity back."""
    grace: Seconds | None = None
    max_per_round: Positive | None = None
    observe_only: Flag | None = None


class Faults(Model):
    backoff: Seconds | None = None
    max_backoff: Seconds | None = None
    max_lost: Count | None = None
    max_preempted: Count | None = None
    unreachable_timeout: Seconds | None = None
    launch_failures: Positive | None = None
    set_aside: Seconds | None = None


class Labels(Model):
    attribute: Name = "label"
    """The agents' attribute that holds their label."""
    exclusive: Names = Field(default_factory=list)
    shared: Names = Field(default_factory=list)
    """Idle room on these nodes is lent to tasks with no label."""


def _section() -> Any:
    """Returns a field that is read as an empty mapping if absent. Its model then needs no validator of its own."""
    return Field(default_factory=dict, validate_default=True)


class ConfigFile(Model):
    """A Heddle config. Every key is optional."""

    never_empty: ClassVar[frozenset[str]] = frozenset({"store"})
    hints: ClassVar[Mapping[str, str]] = {
        **dict.fromkeys(Root.model_fields, "Root's own settings go under `root`."),
        **dict.fromkeys(("master", "role"), "It belongs under `mesos`."),
        "nodes": "It belongs under `embedded`.",
        "tasks": "This looks like a job file, where a config is expected.",
        **dict.fromkeys(
            ("partitions", "apiVersion", "kind", "metadata", "data", "yunikornDefaults"),
            "This looks like YuniKorn's config: `heddle import` converts it.",
        ),
    }

    mesos: Mesos = _section()
    embedded: Embedded = _section()
    state_dir: File = "state"
    store: Annotated[str, read_by(_store, _STRING)] | None = Field(default=None, repr=False)
    """A PostgreSQL URL. The default is SQLite in `state_dir`."""
    api: Api = _section()
    public: Public = _section()
    secrets: Secrets = _section()
    run_as: Word | None = None
    """`submitter`, or the one Unix account that runs every task."""
    retention: Span | None = None
    """How long finished jobs are kept."""
    files: Files = _section()
    """Where jobs' files and tasks' outputs are kept."""
    notify: Notify = _section()
    images: Images = _section()
    """How steps are run in container images."""
    log: Log = _section()
    locality: Locality = _section()
    reservations: Reservations = _section()
    preemption: Preemption = _section()
    faults: Faults = _section()
    labels: Labels = _section()
    node_policy: Annotated[str, fields.one_of(*NodePolicy)] = NodePolicy.PACK.value
    placement: Annotated[list[ShortRule], Field(min_length=1, max_length=MAX_RULES)] | None = None
    """Rules that choose a job's queue, tried in order."""
    max_dynamic_queues: Count | None = None
    root: Root = _section()
    """The settings of the root queue, which the others inherit."""
    queues: dict[QueueName, Queue] = Field(default_factory=dict)
    """The children of root. Without any, there is one queue, `default`."""
