import uuid

import django.contrib.postgres.fields
import django.contrib.postgres.indexes
import django.contrib.postgres.search
import django.core.validators
import django.db.models.deletion
import django.db.models.functions.datetime
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models

import config.common.fsm
import publishing.models.destination
import publishing.models.journal
from publishing.migrations._triggers import TRIGGERS


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Destination",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=100, verbose_name="name")),
                (
                    "kind",
                    models.CharField(
                        choices=publishing.models.destination.get_kind_choices,
                        max_length=32,
                        verbose_name="kind",
                    ),
                ),
                ("url", models.CharField(blank=True, max_length=2000, verbose_name="address")),
                ("options", models.JSONField(blank=True, default=dict, editable=False)),
                ("sealed_credentials", models.TextField(blank=True, editable=False)),
                (
                    "timeout_seconds",
                    models.PositiveSmallIntegerField(
                        default=30,
                        help_text="With no answer by then, a person decides what happened.",
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(300),
                        ],
                        verbose_name="deadline, in seconds",
                    ),
                ),
                (
                    "duplicate_window_seconds",
                    models.PositiveIntegerField(
                        default=0,
                        help_text="Leave 0 unless the service is known to ignore a repeated key for this long. Within that time, Vestnik repeats an unanswered send by itself.",
                        verbose_name="drops duplicates for, in seconds",
                    ),
                ),
                (
                    "is_active",
                    models.BooleanField(
                        default=True,
                        help_text="Editors can choose only destinations in use.",
                        verbose_name="in use",
                    ),
                ),
                (
                    "pause",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("person", "Paused by hand."),
                            ("unknowns", "Several sends in a row got no clear answer."),
                            ("credentials", "The credentials need to be renewed."),
                        ],
                        editable=False,
                        max_length=20,
                        verbose_name="paused",
                    ),
                ),
                (
                    "paused_at",
                    models.DateTimeField(editable=False, null=True, verbose_name="paused since"),
                ),
                ("unknowns_in_a_row", models.PositiveIntegerField(default=0, editable=False)),
                ("creation_key", models.CharField(blank=True, editable=False, max_length=250)),
                (
                    "link_from",
                    models.ForeignKey(
                        blank=True,
                        help_text="Sending here waits until the article is live there.",
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="publishing.destination",
                        verbose_name="link to the post on",
                    ),
                ),
            ],
            options={
                "verbose_name": "destination",
                "verbose_name_plural": "destinations",
                "ordering": ["name", "pk"],
                "permissions": [("pause_destination", "Can pause and resume sending")],
            },
        ),
        migrations.CreateModel(
            name="Image",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=uuid.uuid4, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("file", models.FileField(upload_to="images", verbose_name="file")),
                ("extension", models.CharField(max_length=4)),
                ("width", models.PositiveIntegerField(verbose_name="width")),
                ("height", models.PositiveIntegerField(verbose_name="height")),
                (
                    "created_at",
                    models.DateTimeField(
                        db_default=django.db.models.functions.datetime.Now(), verbose_name="created"
                    ),
                ),
                (
                    "uploaded_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "verbose_name": "image",
                "verbose_name_plural": "images",
                "default_permissions": ("add",),
            },
        ),
        migrations.CreateModel(
            name="Article",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("title", models.CharField(max_length=250, verbose_name="title")),
                ("summary", models.CharField(blank=True, max_length=1000, verbose_name="summary")),
                ("body", models.TextField(blank=True, verbose_name="text")),
                (
                    "slug",
                    models.SlugField(
                        allow_unicode=True,
                        blank=True,
                        db_index=False,
                        max_length=200,
                        verbose_name="slug",
                    ),
                ),
                (
                    "tags",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.CharField(max_length=50),
                        blank=True,
                        default=list,
                        size=30,
                        verbose_name="tags",
                    ),
                ),
                (
                    "status",
                    config.common.fsm.StateField(
                        choices=[
                            ("draft", "Draft"),
                            ("in_review", "In review"),
                            ("approved", "Approved"),
                        ],
                        default="draft",
                        editable=False,
                        max_length=20,
                        protected=True,
                        verbose_name="status",
                    ),
                ),
                (
                    "revision",
                    models.PositiveIntegerField(default=1, editable=False, verbose_name="revision"),
                ),
                ("version", models.PositiveIntegerField(default=1, editable=False)),
                (
                    "publish_at",
                    models.DateTimeField(blank=True, null=True, verbose_name="publish at"),
                ),
                (
                    "publish_state",
                    models.CharField(
                        choices=[
                            ("unknown", "Needs a decision"),
                            ("rejected", "Refused"),
                            ("publishing", "Sending"),
                            ("approved", "Waiting"),
                            ("published", "Published"),
                            ("idle", "Not published"),
                        ],
                        default="idle",
                        editable=False,
                        max_length=20,
                        verbose_name="publish state",
                    ),
                ),
                ("creation_key", models.CharField(blank=True, editable=False, max_length=200)),
                (
                    "created_at",
                    models.DateTimeField(
                        db_default=django.db.models.functions.datetime.Now(),
                        editable=False,
                        verbose_name="created",
                    ),
                ),
                ("updated_at", models.DateTimeField(auto_now=True, verbose_name="changed")),
                (
                    "words",
                    models.GeneratedField(
                        db_persist=True,
                        expression=django.contrib.postgres.search.SearchVector(
                            "title", "summary", "body", config="russian"
                        ),
                        output_field=django.contrib.postgres.search.SearchVectorField(),
                    ),
                ),
                (
                    "author",
                    models.ForeignKey(
                        editable=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                        verbose_name="author",
                    ),
                ),
                (
                    "destinations",
                    models.ManyToManyField(
                        blank=True,
                        related_name="+",
                        to="publishing.destination",
                        verbose_name="destinations",
                    ),
                ),
                (
                    "cover",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="publishing.image",
                        verbose_name="cover",
                    ),
                ),
            ],
            options={
                "verbose_name": "article",
                "verbose_name_plural": "articles",
                "permissions": [
                    ("approve_article", "Can approve articles"),
                    ("review_article", "Is asked to review articles"),
                ],
            },
        ),
        migrations.CreateModel(
            name="Placement",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "publish_state",
                    models.CharField(
                        choices=[
                            ("unknown", "Needs a decision"),
                            ("rejected", "Refused"),
                            ("publishing", "Sending"),
                            ("approved", "Waiting"),
                            ("published", "Published"),
                            ("idle", "Not published"),
                        ],
                        default="idle",
                        max_length=20,
                        verbose_name="publish state",
                    ),
                ),
                (
                    "remote_id",
                    models.CharField(
                        blank=True, max_length=200, verbose_name="id on the other side"
                    ),
                ),
                (
                    "remote_url",
                    models.CharField(blank=True, max_length=2000, verbose_name="link to the post"),
                ),
                ("remote_memo", models.JSONField(default=dict)),
                ("in_doubt", models.BooleanField(default=False)),
                ("possible_duplicate", models.BooleanField(default=False)),
                ("senior_asked_at", models.DateTimeField(null=True)),
                (
                    "article",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="placements",
                        to="publishing.article",
                    ),
                ),
                (
                    "destination",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="placements",
                        to="publishing.destination",
                    ),
                ),
            ],
            options={
                "verbose_name": "placement",
                "verbose_name_plural": "placements",
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Publication",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "publish_state",
                    config.common.fsm.StateField(
                        choices=[
                            ("unknown", "Needs a decision"),
                            ("rejected", "Refused"),
                            ("publishing", "Sending"),
                            ("approved", "Waiting"),
                            ("published", "Published"),
                            ("idle", "Not published"),
                        ],
                        default="idle",
                        max_length=20,
                        protected=True,
                        verbose_name="publish state",
                    ),
                ),
                (
                    "publish_key",
                    models.UUIDField(
                        default=uuid.uuid4, editable=False, unique=True, verbose_name="key"
                    ),
                ),
                (
                    "created_at",
                    models.DateTimeField(default=django.utils.timezone.now, verbose_name="created"),
                ),
                (
                    "changed_at",
                    models.DateTimeField(
                        db_default=django.db.models.functions.datetime.Now(),
                        verbose_name="in this state since",
                    ),
                ),
                ("scheduled_for", models.DateTimeField(null=True, verbose_name="scheduled for")),
                ("due_at", models.DateTimeField(null=True)),
                (
                    "cause",
                    models.CharField(
                        choices=[
                            ("approval", "Approval"),
                            ("retry", "A person's retry"),
                            ("resend", "A safe repeat"),
                        ],
                        default="approval",
                        max_length=20,
                    ),
                ),
                ("attempt", models.PositiveIntegerField(default=0, verbose_name="attempt")),
                ("claim_token", models.UUIDField(null=True)),
                ("lease_until", models.DateTimeField(null=True)),
                ("failures", models.PositiveIntegerField(default=0)),
                ("failing_since", models.DateTimeField(null=True)),
                ("payload", models.TextField(blank=True)),
                ("is_update", models.BooleanField(default=False)),
                ("overwrite", models.BooleanField(default=False)),
                ("reason", models.TextField(blank=True, verbose_name="reason")),
                ("message", models.TextField(blank=True, verbose_name="the service said")),
                (
                    "problem",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("post_missing", "The post to update cannot be found."),
                            ("edited_there", "The post was edited on the other side."),
                        ],
                        max_length=20,
                    ),
                ),
                (
                    "witness",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("receiver", "Confirmed by the service"),
                            ("lookup", "Found by a lookup"),
                            ("person", "Confirmed by a person"),
                        ],
                        max_length=20,
                        verbose_name="confirmation",
                    ),
                ),
                (
                    "finding",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("live", "The lookup found the post."),
                            (
                                "not_found",
                                "The lookup did not find the post, but it may still appear.",
                            ),
                            ("failed", "The lookup failed, which proves nothing either way."),
                        ],
                        max_length=20,
                        verbose_name="lookup",
                    ),
                ),
                ("looked_up_at", models.DateTimeField(null=True, verbose_name="looked up")),
                ("lookups", models.PositiveIntegerField(default=0)),
                ("lookup_due_at", models.DateTimeField(null=True)),
                (
                    "approved_by",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                        verbose_name="approved by",
                    ),
                ),
                (
                    "placement",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="publications",
                        to="publishing.placement",
                    ),
                ),
            ],
            options={
                "verbose_name": "publication",
                "verbose_name_plural": "publications",
                "permissions": [
                    ("confirm_published", "Can confirm that a post is live"),
                    ("retry_publication", "Can send again what may already be live"),
                    ("abandon_publication", "Can abandon a publication"),
                    ("mark_not_live", "Can mark a published post as not live"),
                ],
                "default_permissions": ("view",),
            },
        ),
        migrations.CreateModel(
            name="JournalEntry",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "event",
                    models.CharField(
                        choices=publishing.models.journal.get_event_choices,
                        max_length=32,
                        verbose_name="event",
                    ),
                ),
                (
                    "created_at",
                    models.DateTimeField(
                        db_default=django.db.models.functions.datetime.Now(), verbose_name="time"
                    ),
                ),
                ("details", models.JSONField(default=dict)),
                ("note", models.TextField(blank=True, verbose_name="note")),
                (
                    "actor",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                        verbose_name="who",
                    ),
                ),
                (
                    "article",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="journal",
                        to="publishing.article",
                    ),
                ),
                (
                    "destination",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="journal",
                        to="publishing.destination",
                    ),
                ),
                (
                    "publication",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="journal",
                        to="publishing.publication",
                    ),
                ),
            ],
            options={
                "verbose_name": "journal entry",
                "verbose_name_plural": "journal",
                "ordering": ["pk"],
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Attempt",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("number", models.PositiveIntegerField(verbose_name="number")),
                (
                    "step",
                    models.CharField(
                        choices=[
                            ("prepare", "Preparation"),
                            ("create", "New post"),
                            ("update", "Update"),
                        ],
                        max_length=20,
                        verbose_name="step",
                    ),
                ),
                (
                    "cause",
                    models.CharField(
                        choices=[
                            ("approval", "Approval"),
                            ("retry", "A person's retry"),
                            ("resend", "A safe repeat"),
                        ],
                        max_length=20,
                        verbose_name="cause",
                    ),
                ),
                ("repeatable", models.BooleanField(default=False)),
                (
                    "started_at",
                    models.DateTimeField(
                        db_default=django.db.models.functions.datetime.Now(), verbose_name="started"
                    ),
                ),
                (
                    "result",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("accepted", "Accepted"),
                            ("refused", "Refused"),
                            ("not_sent", "Not sent"),
                            ("unknown", "No clear answer"),
                        ],
                        max_length=20,
                        verbose_name="result",
                    ),
                ),
                ("finished_at", models.DateTimeField(null=True, verbose_name="finished")),
                ("reason", models.TextField(blank=True, verbose_name="reason")),
                ("message", models.TextField(blank=True, verbose_name="the service said")),
                ("reply", models.TextField(blank=True, verbose_name="raw reply")),
                (
                    "publication",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="attempts",
                        to="publishing.publication",
                    ),
                ),
            ],
            options={
                "verbose_name": "attempt",
                "verbose_name_plural": "attempts",
                "ordering": ["pk"],
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Revision",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("title", models.CharField(max_length=250, verbose_name="title")),
                ("summary", models.CharField(blank=True, max_length=1000, verbose_name="summary")),
                ("body", models.TextField(blank=True, verbose_name="text")),
                (
                    "slug",
                    models.SlugField(
                        allow_unicode=True,
                        blank=True,
                        db_index=False,
                        max_length=200,
                        verbose_name="slug",
                    ),
                ),
                (
                    "tags",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.CharField(max_length=50),
                        blank=True,
                        default=list,
                        size=30,
                        verbose_name="tags",
                    ),
                ),
                ("number", models.PositiveIntegerField(verbose_name="number")),
                (
                    "created_at",
                    models.DateTimeField(
                        db_default=django.db.models.functions.datetime.Now(), verbose_name="created"
                    ),
                ),
                (
                    "article",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="revisions",
                        to="publishing.article",
                    ),
                ),
                (
                    "author",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                        verbose_name="author",
                    ),
                ),
                (
                    "cover",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="publishing.image",
                        verbose_name="cover",
                    ),
                ),
            ],
            options={
                "verbose_name": "revision",
                "verbose_name_plural": "revisions",
                "default_permissions": (),
            },
        ),
        migrations.AddField(
            model_name="publication",
            name="revision",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="publications",
                to="publishing.revision",
            ),
        ),
        migrations.AddField(
            model_name="placement",
            name="live_revision",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="publishing.revision",
            ),
        ),
        migrations.CreateModel(
            name="Announcement",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("message_id", models.UUIDField(default=uuid.uuid4)),
                (
                    "created_at",
                    models.DateTimeField(
                        db_default=django.db.models.functions.datetime.Now(), verbose_name="created"
                    ),
                ),
                (
                    "due_at",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now()),
                ),
                ("last_subscriber", models.UUIDField(null=True)),
                ("recipients", models.PositiveIntegerField(default=0, verbose_name="recipients")),
                (
                    "notified_at",
                    models.DateTimeField(null=True, verbose_name="subscribers notified"),
                ),
                (
                    "article",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="announcement",
                        to="publishing.article",
                    ),
                ),
                (
                    "revision",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="publishing.revision",
                    ),
                ),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="SendingPause",
            fields=[
                (
                    "id",
                    models.PositiveSmallIntegerField(default=1, primary_key=True, serialize=False),
                ),
                (
                    "paused_at",
                    models.DateTimeField(
                        db_default=django.db.models.functions.datetime.Now(),
                        verbose_name="paused since",
                    ),
                ),
                (
                    "paused_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.AddConstraint(
            model_name="destination",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(("pause", ""), ("paused_at", None)),
                    models.Q(models.Q(("pause", ""), _negated=True), ("paused_at__isnull", False)),
                    _connector="OR",
                ),
                name="pause_has_a_reason_and_a_time",
            ),
        ),
        migrations.AddConstraint(
            model_name="destination",
            constraint=models.CheckConstraint(
                condition=models.Q(("timeout_seconds__range", (1, 300))), name="deadline_is_bounded"
            ),
        ),
        migrations.AddConstraint(
            model_name="destination",
            constraint=models.CheckConstraint(
                condition=models.Q(("link_from", models.F("id")), _negated=True),
                name="no_link_to_itself",
            ),
        ),
        migrations.AddConstraint(
            model_name="destination",
            constraint=models.UniqueConstraint(
                condition=models.Q(("creation_key", ""), _negated=True),
                fields=("creation_key",),
                name="one_destination_per_key",
            ),
        ),
        migrations.AddIndex(
            model_name="article",
            index=django.contrib.postgres.indexes.GinIndex(
                fields=["words"], name="article_by_words"
            ),
        ),
        migrations.AddIndex(
            model_name="article",
            index=django.contrib.postgres.indexes.GinIndex(fields=["tags"], name="article_by_tags"),
        ),
        migrations.AddIndex(
            model_name="article",
            index=models.Index(fields=["status", "id"], name="article_by_status"),
        ),
        migrations.AddIndex(
            model_name="article",
            index=models.Index(fields=["publish_state", "id"], name="article_by_publish_state"),
        ),
        migrations.AddIndex(
            model_name="article",
            index=models.Index(fields=["updated_at", "id"], name="article_by_change"),
        ),
        migrations.AddConstraint(
            model_name="article",
            constraint=models.CheckConstraint(
                condition=models.Q(("status__in", ["draft", "in_review", "approved"])),
                name="article_status_is_known",
            ),
        ),
        migrations.AddConstraint(
            model_name="article",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    (
                        "publish_state__in",
                        ["unknown", "rejected", "publishing", "approved", "published", "idle"],
                    )
                ),
                name="article_publish_state_is_known",
            ),
        ),
        migrations.AddConstraint(
            model_name="article",
            constraint=models.CheckConstraint(
                condition=models.Q(("title", ""), _negated=True), name="article_has_a_title"
            ),
        ),
        migrations.AddConstraint(
            model_name="article",
            constraint=models.UniqueConstraint(
                condition=models.Q(("creation_key", ""), _negated=True),
                fields=("author", "creation_key"),
                name="one_article_per_key",
            ),
        ),
        migrations.AddConstraint(
            model_name="attempt",
            constraint=models.UniqueConstraint(
                fields=("publication", "number"), name="one_attempt_per_number"
            ),
        ),
        migrations.AddConstraint(
            model_name="attempt",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(("finished_at", None), ("result", "")),
                    models.Q(
                        models.Q(("result", ""), _negated=True), ("finished_at__isnull", False)
                    ),
                    _connector="OR",
                ),
                name="result_has_a_time",
            ),
        ),
        migrations.AddConstraint(
            model_name="revision",
            constraint=models.UniqueConstraint(
                fields=("article", "number"), name="one_revision_per_number"
            ),
        ),
        migrations.AddIndex(
            model_name="publication",
            index=models.Index(
                condition=models.Q(("due_at__isnull", False)),
                fields=["due_at"],
                name="publication_due",
            ),
        ),
        migrations.AddIndex(
            model_name="publication",
            index=models.Index(
                condition=models.Q(("lookup_due_at__isnull", False)),
                fields=["lookup_due_at"],
                name="publication_lookup_due",
            ),
        ),
        migrations.AddIndex(
            model_name="publication",
            index=models.Index(fields=["publish_state", "changed_at"], name="publication_by_state"),
        ),
        migrations.AddConstraint(
            model_name="publication",
            constraint=models.UniqueConstraint(
                fields=("placement", "revision"), name="one_publication_each"
            ),
        ),
        migrations.AddConstraint(
            model_name="publication",
            constraint=models.UniqueConstraint(
                condition=models.Q(("publish_state__in", ("publishing", "unknown"))),
                fields=("placement",),
                name="one_unsettled_publication",
            ),
        ),
        migrations.AddConstraint(
            model_name="publication",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    (
                        "publish_state__in",
                        ["unknown", "rejected", "publishing", "approved", "published", "idle"],
                    )
                ),
                name="publish_state_is_known",
            ),
        ),
        migrations.AddConstraint(
            model_name="publication",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(("publish_state", "approved"), _negated=True),
                    ("due_at__isnull", False),
                    _connector="OR",
                ),
                name="approved_has_a_time",
            ),
        ),
        migrations.AddConstraint(
            model_name="publication",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(("publish_state", "publishing"), _negated=True),
                    ("lease_until__isnull", False),
                    _connector="OR",
                ),
                name="publishing_has_a_lease",
            ),
        ),
        migrations.AddConstraint(
            model_name="publication",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    ("due_at", None),
                    ("publish_state__in", ["approved", "unknown"]),
                    _connector="OR",
                ),
                name="only_the_waiting_are_due",
            ),
        ),
        migrations.AddConstraint(
            model_name="publication",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(("publish_state", "published"), _negated=True),
                    models.Q(("witness", ""), _negated=True),
                    _connector="OR",
                ),
                name="published_has_a_witness",
            ),
        ),
        migrations.AddConstraint(
            model_name="publication",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(("publish_state", "rejected"), _negated=True),
                    models.Q(("reason", ""), _negated=True),
                    _connector="OR",
                ),
                name="rejected_has_a_reason",
            ),
        ),
        migrations.AddIndex(
            model_name="placement",
            index=models.Index(
                condition=models.Q(("senior_asked_at__isnull", False)),
                fields=["senior_asked_at"],
                name="placement_awaits_a_senior",
            ),
        ),
        migrations.AddConstraint(
            model_name="placement",
            constraint=models.UniqueConstraint(
                fields=("article", "destination"), name="one_placement_each"
            ),
        ),
        migrations.AddConstraint(
            model_name="placement",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    (
                        "publish_state__in",
                        ["unknown", "rejected", "publishing", "approved", "published", "idle"],
                    )
                ),
                name="placement_publish_state_is_known",
            ),
        ),
        migrations.AddConstraint(
            model_name="placement",
            constraint=models.CheckConstraint(
                condition=models.Q(("in_doubt", False), ("live_revision", None), _connector="OR"),
                name="live_is_not_in_doubt",
            ),
        ),
        migrations.AddIndex(
            model_name="announcement",
            index=models.Index(
                condition=models.Q(("notified_at", None)),
                fields=["due_at"],
                name="announcement_due",
            ),
        ),
        migrations.AddConstraint(
            model_name="sendingpause",
            constraint=models.CheckConstraint(
                condition=models.Q(("id", 1)), name="one_sending_pause"
            ),
        ),
        TRIGGERS,
    ]
