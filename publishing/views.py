"""The public view that serves uploaded images."""

from uuid import UUID

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.utils.cache import get_conditional_response
from django.views.decorators.http import require_safe

from publishing.models import Image

# The content never changes, but a cache must stop serving an image soon after it is withdrawn.
PUBLIC_CACHE_CONTROL = "public, max-age=3600"


@require_safe
def serve_image(request: HttpRequest, image_id: UUID, extension: str) -> HttpResponse:
    """Return the image `image_id` without authentication: receivers and readers have no account.

    An image that only deleted drafts referred to is served to staff alone, who may still restore
    the text from a browser's backup.
    """
    image = get_object_or_404(Image, pk=image_id, extension=extension)
    is_withdrawn = image.released_at is not None and not image.references.exists()
    if is_withdrawn and not request.user.is_staff:
        raise Http404
    headers = {
        "Content-Type": f"image/{'jpeg' if extension == 'jpg' else extension}",
        "Cache-Control": "private, no-store" if is_withdrawn else PUBLIC_CACHE_CONTROL,
        "ETag": f'"{image_id}"',
        "X-Robots-Tag": "noindex",
    }
    try:
        with image.file.open() as file:
            response = HttpResponse(file.read(), headers=headers)
    except FileNotFoundError:
        raise Http404 from None
    return get_conditional_response(request, etag=headers["ETag"], response=response) or response
