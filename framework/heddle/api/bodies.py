"""The JSON that requests carry, job files apart."""

from typing import Annotated, TypeAlias

from pydantic import AfterValidator, BaseModel, ConfigDict, Field


def _printable(text: str) -> str:
    if not text.isprintable() or text != text.strip():
        raise ValueError("it has a control character, or a space at one end")
    return text


Name: TypeAlias = Annotated[str, Field(min_length=1, max_length=128), AfterValidator(_printable)]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class Kill(Body):
    force: bool = Field(False, description="SIGKILL at once, even for tasks that are already in their grace period.")


class Move(Body):
    queue: Annotated[str, Field(min_length=1, max_length=4096), AfterValidator(_printable)]


class Priority(Body):
    priority: int = Field(ge=-(2**31), lt=2**31)


class TokenRequest(Body):
    user: Name
    groups: list[Name] = []
    admin: bool = False


class Teardown(Body):
    framework_id: Name = Field(description="The confirmation: the id that `/info` gives.")
