"""factory-boy factories, and helpers that enqueue notifications."""

from uuid import uuid4

import factory
from django.contrib.auth.models import Group, User
from django.utils import timezone

from notifications.fanout.builder import NotificationRequest
from notifications.fanout.pipeline import enqueue_notifications
from notifications.kinds.registry import KINDS
from notifications.models import Contact
from notifications.services import NotificationTarget
from ops.accounts.roles import install_roles
from publishing.models import Article, Destination, Revision


class StaffFactory(factory.django.DjangoModelFactory):
    """A staff user in the group `role`, which defaults to "Editor"."""

    class Meta:
        model = User
        skip_postgeneration_save = True

    username = factory.Sequence(lambda number: f"staff{number}")
    email = factory.LazyAttribute(lambda user: f"{user.username}@example.com")
    password = factory.django.Password("password")
    is_staff = True

    @factory.post_generation
    def role(user, create, group_name):  # noqa: N805
        if not Group.objects.exists():
            install_roles()
        user.groups.add(Group.objects.get(name=group_name or "Editor"))


class DestinationFactory(factory.django.DjangoModelFactory):
    class Meta:
        model = Destination

    name = factory.Sequence(lambda number: f"Site {number}")
    kind = "webhook"
    url = "https://site.invalid/hook"
    timeout_seconds = 1


class ArticleFactory(factory.django.DjangoModelFactory):
    """A draft with its first revision: `ArticleFactory(destinations=[site])`."""

    class Meta:
        model = Article
        skip_postgeneration_save = True

    title = factory.Sequence(lambda number: f"Новые квартиры у парка, выпуск {number}")
    summary = "Что построят к весне."
    body = "<p>Первая очередь будет готова в марте.</p>"
    author = factory.SubFactory(StaffFactory)

    @factory.post_generation
    def destinations(article, create, destinations):  # noqa: N805
        Revision.objects.create(article=article, number=1, author=article.author, **article.text)
        article.destinations.set(destinations or [])


class ContactFactory(factory.django.DjangoModelFactory):
    class Meta:
        model = Contact

    full_name = factory.Faker("name", locale="ru_RU")
    email = factory.Sequence(lambda number: f"agent{number}@example.com")
    phone = factory.Sequence(lambda number: f"+7916{number:07}")
    locale = "ru"
    time_zone = "Europe/Moscow"


def build_request(*recipients, kind="DealCreated", **fields):
    """Return a NotificationRequest for `recipients`, which are contacts or user IDs."""
    defaults = {
        "message_id": uuid4(),
        "topic": "pin.crm.test.v1",
        "occurred_at": timezone.now(),
    }
    recipient_ids = [getattr(recipient, "user_id", recipient) for recipient in recipients]
    target = NotificationTarget(
        kind, recipient_ids, fields.pop("payload", KINDS[kind].get_sample_payload())
    )
    return NotificationRequest(targets=[target], **defaults | fields)


def create_notifications(*recipients, **fields):
    """Enqueue `build_request(*recipients, **fields)`, and return the result or raise its error."""
    (result,) = enqueue_notifications([build_request(*recipients, **fields)])
    result.raise_for_error()
    return result
