import json

from django.core.management import call_command
from jsonschema import validate
from playwright.sync_api import expect
from rest_framework.authtoken.models import Token

from tests.support.factories import ArticleFactory
from tests.support.publishing import PublishingHarness


def test_schema_validates_without_warnings(tmp_path):
    call_command("spectacular", "--validate", "--fail-on-warn", "--file", tmp_path / "schema.yml")


def test_operations_have_common_fields(client):
    paths = client.get("/api/schema/").json()["paths"]

    assert {"/api/v1/articles/", "/api/v1/contacts/", "/api/v1/inbox/stream/"} <= paths.keys()
    for path, operations in paths.items():
        for operation in operations.values():
            error = operation["responses"]["401"]["content"]["application/json"]["schema"]
            assert error == {"$ref": "#/components/schemas/Error"}
            assert operation["summary"], path
            assert operation["security"] in ([{"tokenAuth": []}], [{"recipientToken": []}]), path


def test_swagger_ui_works_offline(live_server, page):
    article = ArticleFactory(title="Spring")
    key = Token.objects.create(user=article.author).key
    requested_urls = []
    page.on("request", lambda request: requested_urls.append(request.url))

    page.goto(f"{live_server.url}/api/")
    page.get_by_role("button", name="Authorize").first.click()
    form = page.locator(".auth-container", has_text="tokenAuth")
    form.get_by_role("textbox").fill(f"Token {key}")
    form.get_by_role("textbox").press("Enter")
    form.get_by_role("button", name="Close").click()
    page.locator("#operations-articles-articles_list .opblock-summary-control").click()
    page.get_by_role("button", name="Try it out").click()
    page.get_by_role("button", name="Execute").click()

    expect(page.locator(".live-responses-table")).to_contain_text('"Spring"')
    assert [
        url for url in requested_urls if not url.startswith((live_server.url, "data:", "blob:"))
    ] == []


def test_request_schemas_list_fields(client):
    components = client.get("/api/schema/").json()["components"]["schemas"]
    requests = {name: schema for name, schema in components.items() if name.endswith("Request")}

    assert [name for name, schema in requests.items() if not schema.get("properties")] == []
    validate({"revision": 1}, requests["AboutRevisionRequest"])
    assert requests["AboutRevisionRequest"]["additionalProperties"] is False
    assert requests["ReturningRequest"]["required"] == ["note", "revision"]


def test_responses_match_schema(client, transactional_db, receiver):
    publishing = PublishingHarness(receiver)
    unknown = publishing.create_unknown_publication()
    published = publishing.create_sent_publication()
    publishing.create_approved_publication()
    publishing.claim_job()
    schema = client.get("/api/schema/").json()
    headers = {"Authorization": f"Token {Token.objects.create(user=publishing.senior).key}"}
    ids = {
        "articles": published.article.pk,
        "publications": unknown.pk,
        "destinations": publishing.site.pk,
    }

    validated_paths = set()
    for path, operations in schema["paths"].items():
        if (pk := ids.get(path.split("/")[3])) and "get" in operations:
            content = operations["get"]["responses"]["200"]["content"]["application/json"]
            response = client.get(path.format(id=pk), headers=headers)
            assert response.status_code == 200, path
            assert response.json(), path
            if "results" in response.json():
                assert response.json()["results"], path
            validate(response.json(), convert_to_json_schema(schema | content["schema"]))
            validated_paths.add(path)

    assert validated_paths >= {
        f"/api/v1/{resource}/{suffix}" for resource in ids for suffix in ("", "{id}/")
    }


def convert_to_json_schema(schema):
    """Convert OpenAPI 3.0's `nullable`, and its ECMAScript patterns, for `jsonschema`."""

    def convert_node(node):
        if isinstance(node.get("pattern"), str):
            node["pattern"] = f"(?a){node['pattern']}"
        return {"anyOf": [node, {"type": "null"}]} if node.get("nullable") else node

    return json.loads(json.dumps(schema), object_hook=convert_node)
