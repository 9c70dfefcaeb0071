"""Mesos's JSON for offers, and the core's records for what is launched on them."""

from heddle.core.values.job_spec import User
from heddle.core.values.records import AttemptRecord, JobRecord
from heddle.spec.job import parse_job


def scalar(name, value, role=None, **more):
    reserved = {"reservations": [{"type": "STATIC", "role": role}]} if role else {}
    return {"name": name, "type": "SCALAR", "scalar": {"value": value}, **reserved, **more}


def ports(*spans):
    return {"name": "ports", "type": "RANGES", "ranges": {"range": [{"begin": a, "end": b} for a, b in spans]}}


def offer(*resources, id="o1", agent="n1", **more):
    return {"id": {"value": id}, "agent_id": {"value": agent}, "hostname": agent, "resources": list(resources), **more}


def job(text, id="j1", user="u1"):
    return JobRecord(id, parse_job(text), User(user), "root.default", 0, 0.0)


def attempt(job, index=0, group=0, node="n1", address="127.0.0.1:5051", launched=0.0, **more):
    name = f"{job.id}.{group}.{index}"
    return AttemptRecord(name, job.id, group, index, 1, node, node, address, None, launched, 0.0, **more)
