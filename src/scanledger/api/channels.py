from typing import Any

import pydantic
from django.shortcuts import get_object_or_404
from ninja import Router, Schema, Status

from scanledger.api.problems import PROBLEMS
from scanledger.api.protocol import Bearer, Call
from scanledger.followups import channels
from scanledger.followups.models import Channel
from scanloop.records.documents import Document

router = Router(tags=["Schedules"])

_ADMIN = Bearer("followups.register_channels")


class ChannelRequest(Document):
    name: str = pydantic.Field(min_length=1, max_length=100)
    url: str = pydantic.Field(max_length=4000, json_schema_extra={"writeOnly": True})


class ChannelReply(Schema):
    id: int
    name: str
    host: str
    trouble: str


@router.get("/channels", response={200: list[ChannelReply], **PROBLEMS})
def list_channels(request: Call) -> list[Channel]:
    """The webhooks that notices can go to."""
    return list(Channel.objects.order_by("name"))


@router.post("/channels", response={201: ChannelReply, **PROBLEMS}, auth=_ADMIN)
def register_channel(request: Call, body: ChannelRequest) -> Status[Any]:
    """Its address is stored encrypted, and no reply holds it."""
    return Status(201, channels.register(request.auth, body.name, body.url))


@router.delete("/channels/{channel_id}", response={204: None, **PROBLEMS}, auth=_ADMIN)
def remove_channel(request: Call, channel_id: int) -> Status[None]:
    channels.remove(request.auth, get_object_or_404(Channel, pk=channel_id))
    return Status(204, None)
