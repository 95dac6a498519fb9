from itertools import count

from django.apps.registry import Apps
from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor
from django.db.models.functions import Lower

MAX_NAME_LENGTH = 100


def rename_duplicates(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    """Number the duplicates of a name. The oldest destination in use keeps the plain name."""
    manager = apps.get_model("publishing", "Destination").objects
    destinations = manager.using(schema_editor.connection.alias).annotate(lower_name=Lower("name"))
    seen_names = set()
    for destination in destinations.order_by("-is_active", "pk"):
        if destination.lower_name not in seen_names:
            seen_names.add(destination.lower_name)
            continue
        for number in count(2):
            suffix = f" ({number})"
            name = destination.name[: MAX_NAME_LENGTH - len(suffix)] + suffix
            if not destinations.filter(lower_name=Lower(models.Value(name))).exists():
                break
        destinations.filter(pk=destination.pk).update(name=name)


class Migration(migrations.Migration):
    dependencies = [("publishing", "0003_pgtrigger_triggers")]

    operations = [
        migrations.RunPython(rename_duplicates, migrations.RunPython.noop),
        migrations.AddConstraint(
            model_name="destination",
            constraint=models.UniqueConstraint(Lower("name"), name="one_destination_per_name"),
        ),
        migrations.AlterField(
            model_name="destination",
            name="pause",
            field=models.CharField(
                blank=True,
                choices=[
                    ("person", "Paused by hand."),
                    ("unknowns", "Several sends in a row got no clear answer."),
                    ("credentials", "The credentials need to be renewed."),
                    (
                        "private_address",
                        "Its address is private: add its host to OUTBOUND_PRIVATE_HOSTS, then resume.",
                    ),
                ],
                editable=False,
                max_length=20,
                verbose_name="paused",
            ),
        ),
    ]
