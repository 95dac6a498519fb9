"""URLs of the admin pages, for the views and panels that link to one another."""

from django.urls import reverse
from django.utils.http import urlencode


def get_article_url(pk: int) -> str:
    return reverse("admin:publishing_article_change", args=[pk])


def get_article_list_url(**filters: str) -> str:
    """Return the URL of the article list, with `filters` as its query string."""
    return f"{reverse('admin:publishing_article_changelist')}?{urlencode(filters)}".rstrip("?")


def get_destination_url(pk: int) -> str:
    return reverse("admin:publishing_destination_change", args=[pk])


def get_destination_list_url() -> str:
    return reverse("admin:publishing_destination_changelist")
