"""The part of Mesos's protocol that the embedded cluster speaks.

Mesos drops a field that it doesn't know, so a typo gets 202 and the wrong behaviour. Here it gets 400.
"""

from heddle.mesos.resources import Json

# Each message's fields, as `name`, `name:Message` or `name:Enum`. A `!` marks those that are required.
MESSAGES = {
    "SchedulerCall": "!type framework_id:Value subscribe:Subscribe accept:Accept decline:Decline revive:Roles "
    "suppress:Roles kill:Kill shutdown:Shutdown acknowledge:Acknowledge reconcile:Reconcile message:Message",
    "Subscribe": "!framework_info:Framework",
    "Framework": "!user !name id:Value failover_timeout checkpoint role roles principal hostname webui_url "
    "capabilities:Capability labels:Labels",
    "Capability": "!type:CapabilityType",
    "Accept": "!offer_ids:Value operations:Operation filters:Filters",
    "Operation": "!type:OperationType !launch:Launch",
    "Launch": "task_infos:Task",
    "Decline": "offer_ids:Value filters:Filters",
    "Filters": "refuse_seconds",
    "Roles": "roles",
    "Kill": "!task_id:Value agent_id:Value kill_policy:KillPolicy",
    "KillPolicy": "grace_period:Duration",
    "Shutdown": "!executor_id:Value !agent_id:Value",
    "Acknowledge": "!agent_id:Value !task_id:Value !uuid",
    "Reconcile": "tasks:Question",
    "Question": "!task_id:Value agent_id:Value",
    "Message": "!agent_id:Value !executor_id:Value !data",
    "Task": "!name !task_id:Value !agent_id:Value !resources:Resource !executor:Executor data labels:Labels "
    "kill_policy:KillPolicy max_completion_time:Duration limits:Limits",
    "Executor": "!executor_id:Value !command:Command resources:Resource type framework_id:Value name data "
    "labels:Labels shutdown_grace_period:Duration",
    "Command": "!value shell arguments environment:Environment uris:Uri user",
    "Environment": "variables:Variable",
    "Variable": "!name !value type",
    "Uri": "!value extract cache output_file",
    "Resource": "!name !type scalar:Value ranges:Ranges role allocation_info:Allocation",
    "Allocation": "role",
    "Ranges": "range:Range",
    "Range": "!begin !end",
    "Limits": "cpus:Value mem:Value",
    "Labels": "labels:Label",
    "Label": "!key value",
    "Duration": "!nanoseconds",
    "Value": "!value",
    "ExecutorCall": "!type !framework_id:Value !executor_id:Value subscribe:Resubscribe update:Update message:Data",
    "Resubscribe": "unacknowledged_tasks:Task unacknowledged_updates:Update",
    "Update": "!status:Status",
    "Status": "!task_id:Value !state:State !source !uuid executor_id:Value message reason data timestamp labels:Labels",
    "Data": "!data",
    "OperatorCall": "!type read_file:ReadFile list_files:ListFiles",
    "ListFiles": "!path",
    "ReadFile": "!path !offset length",
}
ENUMS = {
    "CapabilityType": "MULTI_ROLE PARTITION_AWARE GPU_RESOURCES RESERVATION_REFINEMENT TASK_KILLING_STATE",
    "OperationType": "LAUNCH",
    "State": "TASK_STARTING TASK_RUNNING TASK_KILLING TASK_FINISHED TASK_FAILED TASK_KILLED TASK_ERROR TASK_DROPPED",
}


class Rejected(Exception):
    """Becomes the HTTP answer."""

    def __init__(self, why: str, status: int = 400) -> None:
        super().__init__(why)
        self.status = status


def _fields(text: str) -> tuple[dict[str, str], set[str]]:
    fields = [word.partition(":") for word in text.split()]
    return {name.lstrip("!"): kind for name, _, kind in fields}, {name[1:] for name, _, _ in fields if name[0] == "!"}


_SHAPES = {name: _fields(text) for name, text in MESSAGES.items()}


def check(value: object, message: str, where: str = "call") -> None:
    if message in ENUMS:
        if value not in ENUMS[message].split():
            raise Rejected(f"{where} is {value!r}, not one of {ENUMS[message]}")
        return
    if not isinstance(value, dict):
        raise Rejected(f"{where} is not an object")
    known, required = _SHAPES[message]
    if unknown := value.keys() - known.keys():
        raise Rejected(f"{where}.{min(unknown)} is not a field that the embedded cluster knows")
    if missing := required - value.keys():
        raise Rejected(f"{where}.{min(missing)} is missing")
    for name, inner in value.items():
        if known[name]:
            for item in inner if isinstance(inner, list) else [inner]:
                check(item, known[name], f"{where}.{name}")


def event(kind: str, **body: object) -> Json:
    return {"type": kind, kind.lower(): body}
