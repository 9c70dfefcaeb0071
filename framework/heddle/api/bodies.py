"""The JSON that requests carry, job files apart."""

from typing import Annotated, Self, TypeAlias

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator


def _printable(text: str) -> str:
    if not text.isprintable() or text != text.strip():
        raise ValueError("it has a control character, or a space at one end")
    return text


Name: TypeAlias = Annotated[str, Field(min_length=1, max_length=128), AfterValidator(_printable)]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class Kill(Body):
    force: bool = Field(False, description="SIGKILL at once, even for tasks that are already in their grace period.")


class KillMatching(Kill):
    user: str | None = Field(None, min_length=1)
    queue: str | None = Field(None, min_length=1, description="Includes the queues below it.")
    name: str | None = Field(None, min_length=1, description="The whole name, with no wildcards.")
    submitted_by: float | None = Field(None, description="Spares later jobs, such as those that a dry run didn't list.")
    dry_run: bool = Field(False, description="Check and list the jobs, and kill none.")

    @model_validator(mode="after")
    def _has_a_filter(self) -> Self:
        if not (self.user or self.queue or self.name):
            raise ValueError("give at least one of `user`, `queue` and `name`")
        return self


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
