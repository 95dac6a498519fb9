"""Upgrades a database of the released commit a7fe068 to the current code.

The tests import no module of the product. They use subprocesses, HTTP and SQL only.

The files in `a7fe068/` were written by that commit and are NEVER REGENERATED: they stand for a
user's installation. If a test fails, fix the migration, or register the converted column in
`test_rows.CONVERTED_COLUMNS`. Every key and token in them exists only for these tests.

dump.sql
    Publishing: publications in every state, with attempts, placements and the journal; webhook
    and Telegram destinations with encrypted credentials; destinations paused for each cause; sent
    and pending announcements; an image (the file is in `media/`).
    Notifications: every status on email, SMS and Telegram, and pending, sent and cancelled in the
    inbox; a read mark; recipient settings and quiet hours; an operator's active and draft
    templates; a paused SMS provider.
    CRM: dead letters of every code and status; receipts with warnings and omissions.
    Other: outbox rows, counters, incidents, django-celery-beat rows (one with a changed interval),
    staff in every group, a permission added to a group, API tokens and an admin session.
    Reasons are English sentences. Those that start with "Acme" are third-party adapters' free text.
    Leases have expired, and all other work is either due or at least two days from due.
manifest.json
    Keys, tokens, links and ids, and the sends that are due. The inbox link lasts 200 years.
admin_texts.json, api_responses.json
    By language and path: the reasons on admin pages, and API responses without their timestamps.
events.jsonl
    CRM events that the database has already consumed.
"""
