"""URL routes, the OpenAPI schema and error codes."""

import json
import re

from django.urls import URLResolver, get_resolver
from rest_framework.authtoken.models import Token

DOCUMENTATION_KEYS = {"description", "summary", "title", "example", "examples", "externalDocs"}


def list_routes(resolver, prefix="/"):
    """Each path parameter becomes `{}`, since its name and its converter are internal."""
    for entry in resolver.url_patterns:
        route = re.sub(r"\(\?P<\w+>[^)]*\)|<[\w:]+>", "{}", str(entry.pattern))
        route = prefix + route.removeprefix("^").removesuffix("$")
        if isinstance(entry, URLResolver):
            yield from list_routes(entry, route)
        elif "(" not in route:
            yield route


def flatten_schema(path, node):
    if not isinstance(node, dict):
        yield f"{path}={json.dumps(node, ensure_ascii=False)}"
        return
    for key, value in node.items():
        if key in DOCUMENTATION_KEYS or key.startswith("x-"):
            continue
        if key == "properties":
            for name, field in value.items():
                yield f"{path}.{name}"
                yield from flatten_schema(f"{path}.{name}", field)
        elif key == "parameters":
            for parameter in value:
                prefix = f"{path} {parameter['in']}:{parameter['name']}"
                yield f"{prefix} required={parameter.get('required', False)}"
                yield from flatten_schema(prefix, parameter["schema"])
        elif key in {"allOf", "oneOf", "anyOf"}:
            # A description next to a `$ref` adds such a wrapper.
            for member in value:
                yield from flatten_schema(path, member)
        elif key == "security":
            yield from (f"{path} security={'+'.join(each) or 'none'}" for each in value)
        elif isinstance(value, list):
            for item in value:
                yield from flatten_schema(f"{path} {key}", item)
        elif key in {"content", "schema"}:
            yield from flatten_schema(path, value)
        else:
            yield from flatten_schema(f"{path} {key}", value)


def test_routes(assert_snapshot):
    assert_snapshot("routes", list_routes(get_resolver()))


def test_api_operations(db, client, assert_snapshot):
    facts = []
    for path, operations in client.get("/api/schema/").json()["paths"].items():
        for method, operation in operations.items():
            prefix = f"{method.upper()} {path}"
            responses = operation.pop("responses")
            facts += flatten_schema(prefix, operation)
            for status, response in responses.items():
                if status.startswith("2"):
                    facts += [f"{prefix} {status}", *flatten_schema(f"{prefix} {status}", response)]
    assert_snapshot("api_operations", facts)


def test_api_fields(db, client, assert_snapshot):
    components = client.get("/api/schema/").json()["components"]
    facts = []
    for name, schema in (components["schemas"] | components["securitySchemes"]).items():
        if name.endswith("Request"):
            # One fact for the whole list, because a new required field breaks existing clients.
            facts.append(f"{name} required={sorted(schema.pop('required', []))}")
        facts += flatten_schema(name, schema)
    assert_snapshot("api_fields", facts)


def test_error_codes(api_client, client, rf, django_user_model, settings, assert_snapshot):
    def get_with_token(key):
        return client.get(url, headers={"Authorization": f"Token {key}"})

    url = "/api/v1/articles/"
    article = api_client.post(url, {"title": "Spring"}).json()
    unprivileged_token = Token.objects.create(user=django_user_model.objects.create_user("guest"))
    responses = {
        "blank title": api_client.post(url, {"title": ""}),
        "malformed JSON": api_client.post(url, "{", content_type="application/json"),
        "unknown Host": api_client.get(url, HTTP_HOST="unknown.invalid"),
        "no token": client.get(url),
        "unknown token": get_with_token("unknown"),
        "no permission": get_with_token(unprivileged_token.key),
        "unknown id": api_client.get(f"{url}0/"),
        "no trailing slash": api_client.get(url.rstrip("/")),
        "unsupported method": api_client.put(url),
        "unsupported Accept": api_client.get(url, HTTP_ACCEPT="text/csv"),
        "unsupported Content-Type": api_client.post(url, "a", content_type="text/csv"),
        "wrong revision": api_client.patch(f"{url}{article['id']}/", {"title": "A", "revision": 9}),
        "oversized body": api_client.post(url, {"title": "a" * 3 * 2**20}),
        "unhandled exception": get_resolver().resolve_error_handler(500)(rf.get(url)),
    }
    settings.API_RATE_PER_MINUTE = 1
    responses["rate exceeded"] = [api_client.get(url) for _ in range(3)][-1]
    facts = []
    for case, response in responses.items():
        body = json.loads(response.content)
        assert body.keys() >= {"code", "detail", "errors"}, case
        facts.append(f"{case}: {response.status_code} {body['code']}")
    assert_snapshot("error_codes", facts)
