from django.db import migrations

from outbound.migrations._reason_codes import build_reason_conversion

REASON_CODES = {
    "The database was restored, and this may have been sent before.": "delivery.database_restored",
    "The credentials need to be renewed.": "paused.credentials",
    "Paused by hand.": "paused.person",
    "Several sends in a row got no clear answer.": "paused.unknowns",
    "The saved credentials cannot be decrypted. Enter them again, or put the previous SECRET_KEY in SECRET_KEY_FALLBACKS.": "publishing.credentials_unreadable",
    "The dispatcher stopped before it saved a result.": "publishing.lease_expired",
    "It is not known which post to update.": "publishing.remote_post_unknown",
    "Vestnik failed to build the request, so nothing was sent.": "publishing.render_crashed",
    "A repeat did not show what became of the first attempt.": "publishing.resend_inconclusive",
    "The service stayed out of reach, so nothing was sent. Approve again when it is back.": "publishing.retry_timeout",
    "The site that this teaser leads to gave no link to its post. Press “Give the post's link” beside that site on the article's card.": "telegram.link_missing",
    "The text is too long for one Telegram message. Shorten it, or have the destination link to a site, so that it gets a teaser. Characters:": "telegram.post_too_long",
    "The text has more links and styles than a Telegram message can hold:": "telegram.too_many_entities",
    "A web page came back instead of a confirmation.": "webhook.html_response",
    "The lookup's answer names no key and revision.": "webhook.invalid_lookup_response",
    "The post to update cannot be found.": "webhook.post_not_found",
    "The WordPress user may not do this. Give it the Author or Editor role.": "wordpress.forbidden",
    "The file of one of the images is missing. Upload it again.": "wordpress.image_file_missing",
    "WordPress has no published post at this link.": "wordpress.link_not_found",
    "The answer is not from WordPress's REST API. Check the address, and that no plugin blocks it.": "wordpress.not_wordpress",
    "The application password was revoked or is wrong: a destination manager can enter a new one. If a new one fails too, the site's web server or a security plugin is blocking it.": "wordpress.password_rejected",
    "The post was deleted in WordPress.": "wordpress.post_deleted",
    "Someone edited the post in WordPress. Sending would erase their changes.": "wordpress.post_edited",
    "WordPress already has this article, perhaps in a newer revision.": "wordpress.post_exists",
    "WordPress saved the post but did not publish it. Look at it there.": "wordpress.post_not_published",
    "The post is in WordPress's trash. Restore it there, or post it as new.": "wordpress.post_trashed",
    "Someone took the post off the site in WordPress.": "wordpress.post_unpublished",
    "WordPress did not take one of the images.": "wordpress.upload_refused",
}

UPDATE_COLUMN = """
UPDATE {table} SET reason = change.new_value
FROM unnest(%s::text[], %s::text[]) AS change (old_value, new_value) WHERE reason = change.old_value
"""
UPDATE_JOURNAL = """
UPDATE publishing_journalentry SET details = jsonb_set(details, '{reason}', to_jsonb(change.new_value))
FROM unnest(%s::text[], %s::text[]) AS change (old_value, new_value)
WHERE details ->> 'reason' = change.old_value
"""
ALTER_TRIGGERS = """
ALTER TABLE publishing_attempt {action} TRIGGER attempt_is_append_only;
ALTER TABLE publishing_journalentry {action} TRIGGER journal_is_append_only;
"""
DISABLE_TRIGGERS = ALTER_TRIGGERS.format(action="DISABLE")
ENABLE_TRIGGERS = ALTER_TRIGGERS.format(action="ENABLE")


class Migration(migrations.Migration):
    dependencies = [("publishing", "0001_initial")]

    operations = [
        migrations.RunSQL(DISABLE_TRIGGERS, reverse_sql=ENABLE_TRIGGERS),
        build_reason_conversion(UPDATE_COLUMN.format(table="publishing_publication"), REASON_CODES),
        build_reason_conversion(UPDATE_COLUMN.format(table="publishing_attempt"), REASON_CODES),
        build_reason_conversion(UPDATE_JOURNAL, REASON_CODES),
        migrations.RunSQL(ENABLE_TRIGGERS, reverse_sql=DISABLE_TRIGGERS),
    ]
