import pgtrigger.compiler
import pgtrigger.migrations
from django.db import migrations

from publishing.migrations._triggers import DROP_TRIGGERS, TRIGGERS


class Migration(migrations.Migration):
    dependencies = [
        ("publishing", "0002_reason_codes"),
    ]

    operations = [
        # Drop the hand-written triggers of 0001_initial; the reverse creates them again.
        migrations.RunSQL(sql=[DROP_TRIGGERS], reverse_sql=TRIGGERS.sql),
        pgtrigger.migrations.AddTrigger(
            model_name="attempt",
            trigger=pgtrigger.compiler.Trigger(
                name="open_attempt_is_kept",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="IF EXISTS ( SELECT FROM publishing_publication AS publication JOIN publishing_placement AS placement ON placement.id = publication.placement_id WHERE publication.id = OLD.publication_id AND (publication.publish_state IN ('approved', 'publishing', 'unknown') OR placement.in_doubt) ) THEN RAISE integrity_constraint_violation USING MESSAGE = 'open_attempt_is_kept'; END IF; RETURN OLD;",
                    hash="ac127794a5ca711eb86955e4b29b413d18357585",
                    operation="DELETE",
                    pgid="pgtrigger_open_attempt_is_kept_503d2",
                    table="publishing_attempt",
                    when="BEFORE",
                ),
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="attempt",
            trigger=pgtrigger.compiler.Trigger(
                name="attempt_is_append_only",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    condition="WHEN (OLD.result <> '' OR (OLD.publication_id, OLD.number, OLD.step, OLD.cause, OLD.started_at) <> (NEW.publication_id, NEW.number, NEW.step, NEW.cause, NEW.started_at))",
                    func="IF NOT (to_jsonb(NEW) = to_jsonb(OLD) || '{\"reply\": \"\"}') OR EXISTS ( SELECT FROM publishing_publication AS publication JOIN publishing_placement AS placement ON placement.id = publication.placement_id WHERE publication.id = OLD.publication_id AND (publication.publish_state IN ('approved', 'publishing', 'unknown') OR placement.in_doubt) ) THEN RAISE integrity_constraint_violation USING MESSAGE = 'attempt_is_append_only'; END IF; RETURN NEW;",
                    hash="a95ecf5546cd139fe92e3dc2f64ec220f0d52496",
                    operation="UPDATE",
                    pgid="pgtrigger_attempt_is_append_only_12f87",
                    table="publishing_attempt",
                    when="BEFORE",
                ),
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="journalentry",
            trigger=pgtrigger.compiler.Trigger(
                name="journal_is_append_only",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="IF true THEN RAISE integrity_constraint_violation USING MESSAGE = 'journal_is_append_only'; END IF; RETURN NEW;",
                    hash="b83831d10b83f5deb9be8d61ab3defe6ddf5d05a",
                    operation="UPDATE",
                    pgid="pgtrigger_journal_is_append_only_4a113",
                    table="publishing_journalentry",
                    when="BEFORE",
                ),
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="journalentry",
            trigger=pgtrigger.compiler.Trigger(
                name="open_journal_is_kept",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="IF EXISTS ( SELECT FROM publishing_publication AS publication JOIN publishing_placement AS placement ON placement.id = publication.placement_id WHERE publication.id = OLD.publication_id AND (publication.publish_state IN ('approved', 'publishing', 'unknown') OR placement.in_doubt) ) THEN RAISE integrity_constraint_violation USING MESSAGE = 'open_journal_is_kept'; END IF; RETURN OLD;",
                    hash="0c062cc8e5bfe90cd5817faf95d0a8bd60232da1",
                    operation="DELETE",
                    pgid="pgtrigger_open_journal_is_kept_4f81a",
                    table="publishing_journalentry",
                    when="BEFORE",
                ),
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="publication",
            trigger=pgtrigger.compiler.Trigger(
                name="key_is_kept",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="IF true THEN RAISE integrity_constraint_violation USING MESSAGE = 'key_is_kept'; END IF; RETURN OLD;",
                    hash="f440d75ad1175faba782deeb5dc1a308eb4c2678",
                    operation="DELETE",
                    pgid="pgtrigger_key_is_kept_46756",
                    table="publishing_publication",
                    when="BEFORE",
                ),
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="publication",
            trigger=pgtrigger.compiler.Trigger(
                name="key_never_changes",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    condition='WHEN (OLD."placement_id" IS DISTINCT FROM (NEW."placement_id") OR OLD."publish_key" IS DISTINCT FROM (NEW."publish_key") OR OLD."revision_id" IS DISTINCT FROM (NEW."revision_id"))',
                    func="IF true THEN RAISE integrity_constraint_violation USING MESSAGE = 'key_never_changes'; END IF; RETURN NEW;",
                    hash="62ac8348e413adc473fb473cd6209438487dd2c8",
                    operation="UPDATE",
                    pgid="pgtrigger_key_never_changes_73a25",
                    table="publishing_publication",
                    when="BEFORE",
                ),
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="revision",
            trigger=pgtrigger.compiler.Trigger(
                name="revision_is_immutable",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="IF true THEN RAISE integrity_constraint_violation USING MESSAGE = 'revision_is_immutable'; END IF; RETURN NEW;",
                    hash="7d729c15ecff8a27048d7644bb82024f03a0fcd4",
                    operation="UPDATE",
                    pgid="pgtrigger_revision_is_immutable_3e795",
                    table="publishing_revision",
                    when="BEFORE",
                ),
            ),
        ),
    ]
