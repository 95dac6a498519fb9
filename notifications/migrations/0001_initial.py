import uuid

import django.contrib.postgres.indexes
import django.contrib.postgres.search
import django.db.models.deletion
import django.db.models.functions.datetime
import django.db.models.functions.text
from django.conf import settings
from django.db import migrations, models

import config.common.fsm
import notifications.kinds.registry


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="TelegramCode",
            fields=[
                ("user_id", models.UUIDField(primary_key=True, serialize=False)),
                ("digest", models.CharField(max_length=64, unique=True)),
                ("expires_at", models.DateTimeField()),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Inbox",
            fields=[
                ("recipient_id", models.UUIDField(primary_key=True, serialize=False)),
                ("last_position", models.BigIntegerField()),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Provider",
            fields=[
                (
                    "channel",
                    models.CharField(
                        choices=[
                            ("in_app", "In-app"),
                            ("email", "Email"),
                            ("sms", "SMS"),
                            ("telegram", "Telegram"),
                        ],
                        max_length=16,
                        primary_key=True,
                        serialize=False,
                        verbose_name="channel",
                    ),
                ),
                ("paused_at", models.DateTimeField(null=True, verbose_name="paused since")),
                ("probe_at", models.DateTimeField(null=True, verbose_name="next probe")),
                ("failures", models.IntegerField(default=0, verbose_name="failures in a row")),
                ("reason", models.TextField(blank=True, verbose_name="reason")),
                ("reply", models.TextField(blank=True, verbose_name="provider's reply")),
                ("spent_until", models.DateTimeField(null=True)),
            ],
            options={
                "verbose_name": "provider",
                "verbose_name_plural": "providers",
                "default_permissions": ("view", "change"),
            },
        ),
        migrations.CreateModel(
            name="Notification",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("source_message_id", models.UUIDField(verbose_name="message id")),
                ("source_topic", models.TextField(verbose_name="topic")),
                ("correlation_id", models.TextField(db_default="", verbose_name="correlation id")),
                ("traceparent", models.TextField(db_default="")),
                ("recipient_id", models.UUIDField(verbose_name="recipient")),
                ("tenant_id", models.UUIDField(null=True, verbose_name="tenant id")),
                (
                    "kind",
                    models.CharField(
                        choices=notifications.kinds.registry.get_kind_choices,
                        max_length=64,
                        verbose_name="kind",
                    ),
                ),
                (
                    "channel",
                    models.CharField(
                        choices=[
                            ("in_app", "In-app"),
                            ("email", "Email"),
                            ("sms", "SMS"),
                            ("telegram", "Telegram"),
                        ],
                        max_length=16,
                        verbose_name="channel",
                    ),
                ),
                (
                    "urgency",
                    models.CharField(
                        choices=[("normal", "Normal"), ("critical", "Critical")],
                        max_length=16,
                        verbose_name="urgency",
                    ),
                ),
                (
                    "priority",
                    models.SmallIntegerField(choices=[(0, "Critical"), (1, "Normal"), (2, "Bulk")]),
                ),
                ("address", models.TextField(db_default="", verbose_name="address")),
                ("locale", models.CharField(max_length=16, verbose_name="language")),
                ("title", models.TextField(verbose_name="title")),
                ("body", models.TextField(verbose_name="text")),
                ("deep_link", models.TextField(db_default="", verbose_name="link")),
                ("payload", models.JSONField(db_default={}, verbose_name="payload")),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("pending", "Pending"),
                            ("sending", "Sending"),
                            ("sent", "Sent"),
                            ("failed", "Failed"),
                            ("unknown", "Unknown"),
                            ("cancelled", "Cancelled"),
                        ],
                        db_default="pending",
                        max_length=16,
                        verbose_name="status",
                    ),
                ),
                ("reason", models.TextField(db_default="", verbose_name="reason")),
                ("reply", models.TextField(db_default="", verbose_name="provider's reply")),
                ("provider_id", models.TextField(db_default="", verbose_name="provider's id")),
                ("attempt", models.IntegerField(db_default=0, verbose_name="attempt")),
                ("failures", models.SmallIntegerField(db_default=0)),
                ("doubted_attempt", models.IntegerField(null=True)),
                ("claim_token", models.UUIDField(null=True)),
                ("lease_until", models.DateTimeField(null=True)),
                ("occurred_at", models.DateTimeField(verbose_name="event time")),
                (
                    "created_at",
                    models.DateTimeField(
                        db_default=django.db.models.functions.datetime.Now(), verbose_name="created"
                    ),
                ),
                ("deliver_after", models.DateTimeField(verbose_name="deliver after")),
                ("expires_at", models.DateTimeField(verbose_name="expires")),
                ("finished_at", models.DateTimeField(null=True, verbose_name="finished")),
                ("dismissed_at", models.DateTimeField(null=True, verbose_name="dismissed")),
                ("position", models.BigIntegerField(null=True)),
                ("read_at", models.DateTimeField(null=True, verbose_name="read")),
            ],
            options={
                "verbose_name": "notification",
                "verbose_name_plural": "notifications",
                "permissions": [
                    ("resend_notification", "Can resend and dismiss notifications"),
                    ("view_personal_data", "Can see addresses and message text"),
                ],
                "default_permissions": ("view",),
                "indexes": [
                    models.Index(
                        condition=models.Q(("status", "pending")),
                        fields=["priority", "channel", "deliver_after"],
                        name="notification_due",
                    ),
                    models.Index(
                        condition=models.Q(("status", "sending")),
                        fields=["lease_until"],
                        name="notification_leased",
                    ),
                    models.Index(
                        condition=models.Q(("status__in", ["failed", "unknown", "cancelled"])),
                        fields=["status", "id"],
                        name="notification_undelivered",
                    ),
                    models.Index(fields=["recipient_id"], name="notification_by_recipient"),
                    models.Index(
                        condition=models.Q(("position__isnull", False), ("read_at", None)),
                        fields=["recipient_id", "position"],
                        name="notification_unread",
                    ),
                ],
                "constraints": [
                    models.UniqueConstraint(
                        fields=("source_message_id", "recipient_id", "channel", "kind"),
                        name="one_notification_each",
                    ),
                    models.UniqueConstraint(
                        condition=models.Q(("position__isnull", False)),
                        fields=("recipient_id", "position"),
                        name="one_inbox_position_each",
                    ),
                    models.CheckConstraint(
                        condition=models.Q(
                            (
                                "status__in",
                                ["pending", "sending", "sent", "failed", "unknown", "cancelled"],
                            )
                        ),
                        name="notification_status_is_known",
                    ),
                    models.CheckConstraint(
                        condition=models.Q(
                            models.Q(("status", "sending"), _negated=True),
                            ("lease_until__isnull", False),
                            _connector="OR",
                        ),
                        name="sending_has_a_lease",
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="RecipientSettings",
            fields=[
                (
                    "user_id",
                    models.UUIDField(primary_key=True, serialize=False, verbose_name="user id"),
                ),
                (
                    "muted",
                    models.BooleanField(db_default=False, default=False, verbose_name="muted"),
                ),
                (
                    "subscribed",
                    models.BooleanField(
                        blank=True, null=True, verbose_name="subscribed to articles"
                    ),
                ),
                (
                    "choices",
                    models.JSONField(
                        blank=True, db_default={}, default=dict, verbose_name="channels"
                    ),
                ),
                ("quiet_start", models.TimeField(blank=True, null=True, verbose_name="quiet from")),
                ("quiet_end", models.TimeField(blank=True, null=True, verbose_name="quiet until")),
                (
                    "locale",
                    models.CharField(
                        blank=True, db_default="", max_length=16, verbose_name="language"
                    ),
                ),
                (
                    "time_zone",
                    models.CharField(
                        blank=True, db_default="", max_length=64, verbose_name="time zone"
                    ),
                ),
            ],
            options={
                "verbose_name": "recipient's settings",
                "verbose_name_plural": "recipients' settings",
                "default_permissions": ("view", "change"),
                "indexes": [
                    models.Index(
                        condition=models.Q(("subscribed", True)),
                        fields=["user_id"],
                        name="subscribers",
                    )
                ],
                "constraints": [
                    models.CheckConstraint(
                        condition=models.Q(
                            models.Q(("quiet_end", None), ("quiet_start", None)),
                            models.Q(
                                ("quiet_end__isnull", False),
                                ("quiet_start__isnull", False),
                                models.Q(("quiet_start", models.F("quiet_end")), _negated=True),
                            ),
                            _connector="OR",
                        ),
                        name="quiet_hours_have_two_ends",
                        violation_error_message="Quiet hours need a start and a different end.",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Contact",
            fields=[
                (
                    "user_id",
                    models.UUIDField(
                        default=uuid.uuid4,
                        primary_key=True,
                        serialize=False,
                        verbose_name="user id",
                    ),
                ),
                ("tenant_id", models.UUIDField(blank=True, null=True, verbose_name="tenant id")),
                (
                    "full_name",
                    models.CharField(
                        blank=True, db_default="", max_length=200, verbose_name="full name"
                    ),
                ),
                (
                    "email",
                    models.EmailField(
                        blank=True, db_default="", max_length=254, verbose_name="email"
                    ),
                ),
                (
                    "phone",
                    models.CharField(
                        blank=True, db_default="", max_length=16, verbose_name="phone"
                    ),
                ),
                (
                    "telegram_chat_id",
                    models.CharField(blank=True, db_default="", editable=False, max_length=32),
                ),
                (
                    "locale",
                    models.CharField(
                        blank=True, db_default="", max_length=16, verbose_name="language"
                    ),
                ),
                (
                    "time_zone",
                    models.CharField(
                        blank=True, db_default="", max_length=64, verbose_name="time zone"
                    ),
                ),
                (
                    "updated_at",
                    models.DateTimeField(
                        blank=True, null=True, verbose_name="changed at the source"
                    ),
                ),
                (
                    "deleted",
                    models.BooleanField(db_default=False, default=False, verbose_name="deleted"),
                ),
                ("gone_addresses", models.JSONField(db_default={}, default=dict, editable=False)),
                (
                    "account",
                    models.OneToOneField(
                        editable=False,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="contact",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "verbose_name": "contact",
                "verbose_name_plural": "contacts",
                "permissions": [("import_contacts", "Can import contacts")],
                "indexes": [
                    models.Index(
                        django.db.models.functions.text.Lower("email"), name="contact_by_email"
                    ),
                    models.Index(fields=["phone"], name="contact_by_phone"),
                    models.Index(
                        condition=models.Q(("telegram_chat_id", ""), _negated=True),
                        fields=["telegram_chat_id"],
                        name="contact_by_chat",
                    ),
                    django.contrib.postgres.indexes.GinIndex(
                        django.contrib.postgres.search.SearchVector("full_name", config="simple"),
                        name="contact_by_name",
                    ),
                ],
                "constraints": [
                    models.CheckConstraint(
                        condition=models.Q(
                            ("deleted", False),
                            models.Q(
                                ("email", ""),
                                ("full_name", ""),
                                ("gone_addresses", {}),
                                ("phone", ""),
                                ("telegram_chat_id", ""),
                            ),
                            _connector="OR",
                        ),
                        name="deleted_contact_is_erased",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Template",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "kind",
                    models.CharField(
                        choices=notifications.kinds.registry.get_kind_choices,
                        max_length=64,
                        verbose_name="kind",
                    ),
                ),
                ("locale", models.CharField(max_length=16, verbose_name="language")),
                (
                    "status",
                    config.common.fsm.StateField(
                        choices=[
                            ("draft", "Draft"),
                            ("active", "Active"),
                            ("archived", "Archived"),
                        ],
                        default="draft",
                        editable=False,
                        max_length=20,
                        protected=True,
                        verbose_name="status",
                    ),
                ),
                ("title", models.CharField(max_length=500, verbose_name="title")),
                (
                    "in_app",
                    models.TextField(blank=True, max_length=5000, verbose_name="in-app text"),
                ),
                (
                    "email",
                    models.TextField(blank=True, max_length=20000, verbose_name="email text"),
                ),
                ("sms", models.TextField(blank=True, max_length=2000, verbose_name="SMS text")),
                (
                    "telegram",
                    models.TextField(blank=True, max_length=5000, verbose_name="Telegram text"),
                ),
                (
                    "shipped",
                    models.BooleanField(
                        default=False, editable=False, verbose_name="shipped with Vestnik"
                    ),
                ),
                ("updated_at", models.DateTimeField(auto_now=True, verbose_name="changed")),
                (
                    "activated_at",
                    models.DateTimeField(editable=False, null=True, verbose_name="activated"),
                ),
                (
                    "author",
                    models.ForeignKey(
                        editable=False,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                        verbose_name="author",
                    ),
                ),
            ],
            options={
                "verbose_name": "template",
                "verbose_name_plural": "templates",
                "permissions": [("activate_template", "Can activate and archive templates")],
                "constraints": [
                    models.CheckConstraint(
                        condition=models.Q(("status__in", ["draft", "active", "archived"])),
                        name="template_status_is_known",
                    ),
                    models.UniqueConstraint(
                        condition=models.Q(("status", "active")),
                        fields=("kind", "locale"),
                        name="one_active_template",
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="Subscriber",
            fields=[],
            options={
                "verbose_name": "subscriber",
                "verbose_name_plural": "subscribers",
                "proxy": True,
                "default_permissions": (),
                "indexes": [],
                "constraints": [],
            },
            bases=("notifications.contact",),
        ),
        migrations.CreateModel(
            name="Undelivered",
            fields=[],
            options={
                "verbose_name": "failed or unknown notification",
                "verbose_name_plural": "failed and unknown",
                "proxy": True,
                "default_permissions": (),
                "indexes": [],
                "constraints": [],
            },
            bases=("notifications.notification",),
        ),
        migrations.AddIndex(
            model_name="notification",
            index=models.Index(
                condition=models.Q(("dismissed_at", None), ("status__in", ["failed", "unknown"])),
                fields=["id"],
                include=("status", "channel", "kind", "recipient_id", "source_message_id"),
                name="notification_undecided",
            ),
        ),
        migrations.AddIndex(
            model_name="notification",
            index=models.Index(fields=["kind", "channel"], name="notification_by_kind"),
        ),
    ]
