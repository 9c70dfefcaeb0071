"""One try at delivering a notice: its JSON, and the request.

The request is made with httpx, because `requests` limits only each read, and takes a thread for each receiver.
"""

import html
import json
import os
import ssl
from dataclasses import asdict
from functools import lru_cache
from pathlib import Path

import anyio
import certifi

from heddle import quantities, words
from heddle.core.values.flat_reasons import unflatten
from heddle.settings import NotifySettings
from heddle.spec.webhooks import is_allowed
from heddle.store.notices import JobEnd, Notice

PATIENCE = 10.0  # seconds for a whole try, so that a receiver can't prolong it by answering slowly


def body_of(job: JobEnd, api_url: str) -> dict[str, object]:
    link = f"{api_url}/#/job?id={job.id}"
    sentence = words.explain(unflatten(job.reason), job.ended) if job.reason else None
    text = " ".join(filter(None, (f"{job.name} ({job.id}) {job.state}.", sentence, link)))
    return {
        **asdict(job),
        "reason": job.reason and {"code": job.reason.code, "sentence": sentence},
        "notice_id": _id_of(job),
        "link": link,
        "text": html.escape(text, quote=False),  # or a chat would take a task's <!channel> for markup
    }


async def post(notice: Notice, settings: NotifySettings, api_url: str) -> str | None:
    """Returns None if the receiver has taken the notice, or else why not, in words that leave out the URL."""
    import httpx  # slow, and most schedulers never send one

    if not is_allowed(notice.url, settings.allow):
        return "its URL is not under notify.allow"
    content = json.dumps(body_of(notice.job, api_url))
    headers = {"Content-Type": "application/json", "Idempotency-Key": _id_of(notice.job), "User-Agent": "heddle"}
    try:
        context = _context(settings.ca_file, settings.ca_file.stat().st_mtime if settings.ca_file else 0.0)
        with anyio.fail_after(PATIENCE):  # `asyncio.timeout` cancels only once, which can be lost while connecting
            async with (
                # A client of its own, so that no cookie passes from one user's notice to another's.
                httpx.AsyncClient(verify=context, proxy=settings.proxy, trust_env=False, timeout=None) as client,
                client.stream("POST", notice.url, content=content, headers=headers, follow_redirects=False) as answer,
            ):
                remark = ", and redirects are not followed" * answer.is_redirect
                return None if answer.is_success else f"the receiver answered {answer.status_code}{remark}"
    except TimeoutError:
        return f"the receiver did not answer within {quantities.duration(PATIENCE)}"
    except (httpx.HTTPError, httpx.InvalidURL, OSError, UnicodeError) as error:
        return f"the request failed: {_cause_of(error)}"


def _id_of(job: JobEnd) -> str:
    return f"{job.id}@{job.ended:.6f}"


def _cause_of(error: BaseException) -> str:
    """Returns the system's own words. Those of the HTTP library may quote the URL, or what the receiver sent."""
    found: BaseException | None = error
    while found:
        if isinstance(found, ssl.SSLError):
            return f"TLS: {getattr(found, 'verify_message', None) or found.reason}"
        if isinstance(found, OSError) and found.errno:
            return os.strerror(found.errno) if found.errno > 0 else str(found.strerror)
        found = found.exceptions[0] if isinstance(found, ExceptionGroup) else found.__cause__ or found.__context__
    return type(error).__name__


@lru_cache(maxsize=1)
def _context(ca_file: Path | None, modified: float) -> ssl.SSLContext:
    context = ssl.create_default_context(cafile=certifi.where())
    if ca_file:
        context.load_verify_locations(ca_file)
    return context
