"""The conformance suite for webhooks and Telegram. WordPress is in `tests/wordpress`."""

import pytest

from ops.demo.servers import http_responses
from tests.publishing.destinations.conformance import Conformance


class WebhookService:
    can_look_up = True
    secret = "an-access-token"

    def __init__(self, receiver):
        self.server = receiver
        self.link = f"{receiver.url}/posts/1"
        urls = {"url": receiver.webhook_url, "lookup_url": receiver.lookup_url}
        self.settings = {"kind": "webhook", "token": self.secret, **urls}

    @property
    def titles(self):
        return [post.title for post in self.server.posts]

    def is_visible_step(self, request):
        return request.method == "POST"

    def revoke_credentials(self):
        self.server.responses.set_default(
            http_responses.respond_with(401),
            when=lambda request: self.secret in request.headers["Authorization"],
        )

    def renew_credentials(self):
        return {"token": "renewed-token"}

    def delete_posts(self):
        self.server.posts.clear()


class TelegramService:
    can_look_up = False

    def __init__(self, telegram):
        self.server = telegram
        telegram.add_channel("novosti")
        self.secret = telegram.token.partition(":")[2]
        self.settings = {"kind": "telegram", "chat": "@novosti", "bot_token": telegram.token}

    @property
    def titles(self):
        return [message.text.splitlines()[0] for message in self.server.messages]

    @property
    def link(self):
        return f"https://t.me/novosti/{self.server.messages[0].id}"

    def is_visible_step(self, request):
        return request.path.endswith("/sendMessage")

    def revoke_credentials(self):
        self.server.token += "-renewed"

    def renew_credentials(self):
        return {"bot_token": self.server.token}

    def delete_posts(self):
        self.server.messages.clear()


class TestWebhook(Conformance):
    @pytest.fixture
    def service(self, receiver):
        return WebhookService(receiver)


class TestTelegram(Conformance):
    @pytest.fixture
    def service(self, telegram):
        return TelegramService(telegram)
