"""The recipient API that links and unlinks a Telegram chat."""

from datetime import UTC

from django.utils.translation import gettext as _
from drf_spectacular.utils import extend_schema
from rest_framework import exceptions, serializers, status
from rest_framework.request import Request
from rest_framework.response import Response

from notifications.api.recipient import RecipientView, ServiceUnavailable
from notifications.channels.registry import is_channel_configured
from notifications.channels.telegram.bot import BotUnavailable, get_bot_username
from notifications.channels.telegram.links import StartLink, create_start_link, unlink_recipient
from notifications.models import Channel


class StartLinkSerializer(serializers.Serializer[StartLink]):
    url = serializers.URLField()
    expires_at = serializers.DateTimeField(default_timezone=UTC)


@extend_schema(tags=["inbox"], request=None)
class TelegramView(RecipientView):
    @extend_schema(responses=StartLinkSerializer)
    def post(self, request: Request) -> Response:
        """A link that opens the bot, and connects the first chat in which Start is pressed."""
        if not is_channel_configured(Channel.TELEGRAM):
            raise exceptions.NotFound(_("No Telegram bot is set up."))
        try:
            link = create_start_link(self.user_id, get_bot_username())
        except BotUnavailable:
            raise ServiceUnavailable(_("The bot cannot be reached. Try again later.")) from None
        return Response(StartLinkSerializer(link).data)

    @extend_schema(responses={status.HTTP_204_NO_CONTENT: None})
    def delete(self, request: Request) -> Response:
        """Disconnect the chat, and withdraw a link that has not been used."""
        unlink_recipient(self.user_id)
        return Response(status=status.HTTP_204_NO_CONTENT)
