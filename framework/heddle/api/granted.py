"""The check of every route that executors call: TLS, and the grant of an attempt that has not ended."""

from typing import Annotated, TypeAlias

from fastapi import Depends, Request

from heddle.api.errors import ApiError
from heddle.service.grants import Grants, Holder


def _holder(request: Request) -> Holder:
    if request.url.scheme != "https" and not request.app.state.behind_proxy:
        message = (
            "The request reached the public port without TLS. Let the proxy in front of it use https, or set "
            "`public.behind_proxy: true` in the scheduler's config if the link between them is private."
        )
        raise ApiError(403, "tls_required", message)
    grants: Grants = request.app.state.grants
    if holder := grants.holder(request.headers.get("authorization", "").removeprefix("Bearer ")):
        return holder
    message = "The request has no grant, or its attempt has ended."
    raise ApiError(401, "unauthenticated", message, {"WWW-Authenticate": "Bearer"})


Granted: TypeAlias = Annotated[Holder, Depends(_holder)]
