"""drf-spectacular postprocessing hooks that add what all operations have in common."""

from typing import Any

_ERROR_SCHEMA = {
    "type": "object",
    "required": ["code", "detail", "errors"],
    "properties": {
        "code": {"type": "string", "description": "For programs: `invalid`, `stale` and so on."},
        "detail": {"type": "string", "description": "For people, by `Accept-Language`."},
        "errors": {
            "type": "object",
            "description": "The messages for each wrong field, such as `title` or `tags.0`.",
            "additionalProperties": {"type": "array", "items": {"type": "string"}},
            "example": {"title": ["This field is required."]},
        },
    },
}
_COMMON_RESPONSES = {
    "400": "The request is invalid.",
    "401": "The token is missing, wrong or expired.",
    "403": "The token does not permit this.",
    "404": "There is no such thing.",
    "429": "Too many requests. Wait for as long as `Retry-After` says.",
    "default": "Any other error.",
}
_CONFLICT_RESPONSE = {"409": "What you acted on has changed. Read it again."}
_TOO_LARGE_RESPONSE = {"413": "The body is too large."}
_PUBLISHING_TAGS = {"articles", "publications", "destinations"}


def add_summaries(result: dict[str, Any], **kwargs: Any) -> dict[str, Any]:
    """Move the first line of each description to `summary`, which is shown beside the path."""
    for operations in result["paths"].values():
        for operation in operations.values():
            if "summary" not in operation:
                summary, _, remainder = operation["description"].partition("\n")
                operation.update(summary=summary, description=remainder.strip())
    return result


def add_error_responses(result: dict[str, Any], **kwargs: Any) -> dict[str, Any]:
    """Add the `Error` component, and the error responses that each operation can return."""
    result["components"]["schemas"]["Error"] = _ERROR_SCHEMA
    for operations in result["paths"].values():
        for method, operation in operations.items():
            descriptions = dict(_COMMON_RESPONSES)
            if method != "get" and _PUBLISHING_TAGS.intersection(operation["tags"]):
                descriptions |= _CONFLICT_RESPONSE
            if "requestBody" in operation:
                descriptions |= _TOO_LARGE_RESPONSE
            for status, description in sorted(descriptions.items()):
                content = {"application/json": {"schema": {"$ref": "#/components/schemas/Error"}}}
                operation["responses"][status] = {"description": description, "content": content}
    return result
