"""The methods that stage a file or a folder, so that a message can take it by its id."""

from typing import Annotated, TypeAlias

from pydantic import Field

from longwatch.core.access import Level
from longwatch.core.limits import ATTACHMENT_BYTES
from longwatch.core.messages import Attachment
from longwatch.core.record import Record
from longwatch.core.runs import Progress
from longwatch.rpc.requests import Request

Id: TypeAlias = Annotated[str, Field(pattern="^[0-9a-z-]{12,64}$")]


class Upload(Request[None]):
    """Send a piece of a file, under an id that you make up: 12 to 64 small letters, digits and dashes."""

    method = "attachments.upload"
    needs = Level.MEMBER
    id: Id
    offset: int = Field(default=0, ge=0, le=ATTACHMENT_BYTES)
    base64: str


class Staging(Record):
    attachment: Attachment | None = None
    """None until it is ready."""
    progress: Progress | None = None


class AddAttachment(Request[Staging]):
    """Convert and keep what was uploaded, or, for the owner, a `path` on the runtime's disk.

    It answers within a moment. Call it again, for the progress, until the result has the attachment.
    """

    method = "attachments.add"
    needs = Level.MEMBER
    id: Id
    name: str = Field(min_length=1, max_length=4096)
    path: str | None = None


class GetAttachment(Request[Attachment]):
    """Get a staged attachment. It stays until it is sent or removed, or for 7 days."""

    method = "attachments.get"
    needs = Level.MEMBER
    id: Id


class RemoveAttachment(Request[None]):
    """Drop a staged attachment, or cancel its upload or conversion."""

    method = "attachments.remove"
    needs = Level.MEMBER
    id: Id
