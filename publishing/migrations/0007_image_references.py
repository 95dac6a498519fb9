import django.db.models.deletion
import pgtrigger.compiler
import pgtrigger.migrations
from django.db import migrations, models

RECORD_EXISTING_REFERENCES = """
INSERT INTO publishing_imagereference (article_id, image_id)
SELECT article_id, cover_id FROM publishing_revision WHERE cover_id IS NOT NULL
UNION
SELECT article_id, image.id
FROM publishing_revision,
    regexp_matches(summary || body, '/images/([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})', 'g') AS groups
    JOIN publishing_image AS image ON image.id = groups[1]::uuid
"""
# Withdraws the images of deleted drafts, and starts their retention period at the upgrade.
RELEASE_UNREFERENCED_IMAGES = """
UPDATE publishing_image AS image SET released_at = now()
WHERE NOT EXISTS (SELECT FROM publishing_imagereference WHERE image_id = image.id)
"""


class Migration(migrations.Migration):
    dependencies = [
        ("publishing", "0006_announcement_progress"),
    ]

    operations = [
        migrations.CreateModel(
            name="ImageReference",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.AddField(
            model_name="image",
            name="released_at",
            field=models.DateTimeField(editable=False, null=True),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="revision",
            trigger=pgtrigger.compiler.Trigger(
                name="record_image_references",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="\n            INSERT INTO publishing_imagereference (article_id, image_id)\n            SELECT NEW.article_id, id FROM publishing_image\n            WHERE id = ANY (NEW.cover_id || ARRAY(\n                SELECT groups[1]::uuid\n                FROM regexp_matches(NEW.summary || NEW.body, '/images/([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})', 'g') AS groups\n            ))\n            FOR KEY SHARE\n            ON CONFLICT DO NOTHING;\n            RETURN NULL;\n        ",
                    hash="398f2f46e133fa2e93bde3263d68331c5d19bb07",
                    operation="INSERT",
                    pgid="pgtrigger_record_image_references_15d9e",
                    table="publishing_revision",
                    when="AFTER",
                ),
            ),
        ),
        migrations.AddField(
            model_name="imagereference",
            name="article",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="+",
                to="publishing.article",
            ),
        ),
        migrations.AddField(
            model_name="imagereference",
            name="image",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="references",
                to="publishing.image",
            ),
        ),
        migrations.AddConstraint(
            model_name="imagereference",
            constraint=models.UniqueConstraint(
                fields=("article", "image"), name="one_reference_per_image"
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="imagereference",
            trigger=pgtrigger.compiler.Trigger(
                name="release_image",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="\n                    UPDATE publishing_image SET released_at = now() WHERE id = OLD.image_id;\n                    RETURN NULL;\n                ",
                    hash="56994101e2b2aac09eef5602edf2d72da10d778f",
                    operation="DELETE",
                    pgid="pgtrigger_release_image_246d8",
                    table="publishing_imagereference",
                    when="AFTER",
                ),
            ),
        ),
        # A pending foreign key check would block the indexes that are created at the end.
        migrations.RunSQL(
            sql=[
                RECORD_EXISTING_REFERENCES,
                RELEASE_UNREFERENCED_IMAGES,
                "SET CONSTRAINTS ALL IMMEDIATE",
            ],
            reverse_sql=migrations.RunSQL.noop,
        ),
    ]
