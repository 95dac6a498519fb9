"""The admin pages for notification operators. Importing a module registers its ModelAdmins."""

from notifications.admin import contacts, notifications, providers, templates

__all__ = ["contacts", "notifications", "providers", "templates"]
