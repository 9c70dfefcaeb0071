"""HTTP Basic authentication, in UTF-8: requests would send Latin-1."""

from base64 import b64encode

from heddle.settings import Credential


def basic_auth(credential: Credential | None) -> dict[str, str]:
    if credential is None:
        return {}
    login = f"{credential.principal}:{credential.secret}".encode()
    return {"Authorization": f"Basic {b64encode(login).decode()}"}
