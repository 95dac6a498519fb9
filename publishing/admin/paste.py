"""The admin view that converts clipboard HTML for the rich-text editor."""

from django.contrib.admin import ModelAdmin
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse, JsonResponse

from config.common.admin import format_operation_error
from publishing.content.html import MAX_PASTE_LENGTH, convert_html
from publishing.models import Article


def paste_view(model_admin: ModelAdmin[Article], request: HttpRequest) -> HttpResponse:
    """Convert the posted `html`, and respond with JSON: `{html, losses}` or `{error}`."""
    try:
        converted = convert_html(request.POST.get("html", ""), MAX_PASTE_LENGTH)
    except ValidationError as error:
        return JsonResponse({"error": format_operation_error(error)}, status=400)
    return JsonResponse(converted._asdict())
