"""Serializers for the announcement of an article. Docstrings are published in the schema."""

from rest_framework import serializers

from publishing.api.base import NoteSerializer
from publishing.models import Announcement
from publishing.notify.status import AnnouncementState, AnnouncementStatus, ChannelProgress


class ChannelProgressSerializer(serializers.Serializer[ChannelProgress]):
    """The number of messages on one channel. The counts may be a few seconds old."""

    channel = serializers.CharField()
    total = serializers.IntegerField(help_text="Grows while messages are being queued.")
    sent = serializers.IntegerField()
    failed = serializers.IntegerField()
    unknown = serializers.IntegerField()
    cancelled = serializers.IntegerField()


class AnnouncementSerializer(serializers.Serializer[AnnouncementStatus]):
    """The one notification of subscribers about an article."""

    state = serializers.ChoiceField(AnnouncementState.values)
    version = serializers.IntegerField(source="announcement.version")
    cancellation = serializers.ChoiceField(
        Announcement.Cancellation.values, source="announcement.cancellation", allow_blank=True
    )
    send_at = serializers.DateTimeField(allow_null=True, help_text="When the delay ends.")
    notified_at = serializers.DateTimeField(
        source="announcement.notified_at",
        allow_null=True,
        help_text="When the last message was finished.",
    )
    channels = ChannelProgressSerializer(many=True)
    can_send = serializers.BooleanField(help_text="Whether the state allows `send`.")
    can_cancel = serializers.BooleanField(help_text="Whether the state allows `cancel`.")


class AnnouncementActionSerializer(NoteSerializer):
    """An action that applies only if the announcement is still at `version`."""

    version = serializers.IntegerField(help_text="The announcement's version that you have seen.")
