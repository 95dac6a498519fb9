"""The Python names that the released docs show for destinations, channels and topics."""

import dataclasses
import enum
import inspect
import json
import os
import pkgutil
import re
import shutil
from annotationlib import Format, get_annotations
from pathlib import Path

from crm_ingest.topics import TOPICS

# The attributes that an extension defines, overrides or reads. `__init__` if it calls the class.
PUBLIC_NAMES = {
    "publishing.destinations.base:Adapter": (
        "kind label Settings url timeout options credentials "
        "render send check prepare needs_preparing lookup can_look_up"
    ),
    "publishing.destinations.base:Post": (
        "key article_id article_created_at revision approved_at is_update "
        "title summary body slug tags cover_url images link"
    ),
    "publishing.destinations.base:Parcel": "key revision payload is_update remote overwrite",
    "publishing.destinations.base:Unfit": "__init__",
    "publishing.destinations.fields:AddressField": "",
    "publishing.destinations.fields:SecretField": "",
    "outbound.http:Request": "__init__",
    "outbound.http:Response": "status headers text json outcome",
    "outbound.http:send": "",
    "outbound.http:read_status": "",
    "outbound.outcome:Outcome": "__init__",
    "outbound.outcome:Result": "",
    "outbound.outcome:Fault": "",
    "notifications.channels.base:Adapter": "concurrency rate timeout send close",
    "notifications.channels.base:Message": (
        "key recipient_id kind locale address recipient_name title body deep_link"
    ),
    "notifications.channels.sms.base:SmsAdapter": "__init__ request read send",
}

PUBLISH_TO_BOARD = """
import json, os
from django.core.management import call_command
from rest_framework.test import APIClient

client = APIClient(headers={"Authorization": f"Token {os.environ['API_TOKEN']}"})
values = {"name": "Board", "kind": "board", "url": os.environ["BOARD_URL"], "token": "t0ken"}
destination_id = client.post("/api/v1/destinations/", values).json()["id"]
results = [client.post(f"/api/v1/destinations/{destination_id}/check/").json()["ok"]]
for title in ("a" * 81, "Spring"):
    values = {"title": title, "body": "<p>Hello</p>", "destinations": [destination_id]}
    url = f"/api/v1/articles/{client.post('/api/v1/articles/', values).json()['id']}/"
    response = client.post(f"{url}approve/", {"revision": 1})
    results.append([response.status_code, "up to 80 characters" in response.text])
call_command("dispatch", "--until-idle")
print(json.dumps([*results, client.get(url).json()["publish_state"]]))
"""


def describe_function(name, function):
    """A new optional parameter adds a fact. A new required one changes the first fact."""
    parameters = inspect.signature(function, annotation_format=Format.STRING).parameters.values()
    required = [each.name for each in parameters if each.default is each.empty]
    yield f"{name} async={inspect.iscoroutinefunction(function)} required={sorted(required)}"
    for index, parameter in enumerate(parameters):
        position = f"[{index}]" if parameter.kind is parameter.POSITIONAL_OR_KEYWORD else ""
        default = "" if parameter.default is parameter.empty else f"={parameter.default!r}"
        yield f"{name}({parameter.name}{position}{default})"


def describe_class(name, cls, attributes):
    yield f"{name} abstract={sorted(getattr(cls, '__abstractmethods__', ()))}"
    if issubclass(cls, enum.Enum):
        yield from (f"{name}.{member.name}={member.value}" for member in cls)
    declared = {key for base in cls.__mro__ for key in get_annotations(base, format=Format.STRING)}
    for attribute in attributes:
        if inspect.isfunction(value := getattr(cls, attribute, None)):
            yield from describe_function(f"{name}.{attribute}", value)
        elif attribute in declared or hasattr(cls, attribute):
            yield f"{name}.{attribute}"


def test_signatures(assert_snapshot):
    facts = []
    for name, attributes in PUBLIC_NAMES.items():
        if inspect.isclass(value := pkgutil.resolve_name(name)):
            facts += describe_class(name, value, attributes.split())
        else:
            facts += describe_function(name, value)
    assert_snapshot("python_api", facts)


def test_parcel_remote_id():
    """The docs show `parcel.remote.id`, but not the name of the class of `remote`."""
    parcel_class = pkgutil.resolve_name("publishing.destinations.base:Parcel")
    remote_class = get_annotations(parcel_class)["remote"]
    assert "id" in {field.name for field in dataclasses.fields(remote_class)}


def test_provider_registries(project_root):
    """The docs show these two names, but not their modules."""
    paths = (project_root / "notifications/channels").rglob("*.py")
    source = "\n".join(path.read_text("utf-8") for path in paths)
    assert set(re.findall(r"^(\w+)(?::| =)", source, re.MULTILINE)) >= {"PROVIDERS", "SCHEMES"}


def test_topics(assert_snapshot):
    assert_snapshot("topics", (topic.name for topic in TOPICS))


def test_destination_example(
    transactional_db, api_token, http_server, run_python, project_root, tmp_path
):
    """`examples/board.py` is the example of the released docs."""
    package = shutil.copytree(project_root / "publishing", tmp_path / "publishing")
    shutil.copy(Path(__file__).parent / "examples/board.py", package / "destinations")
    process = run_python(
        *("manage.py", "shell", "--no-imports", "--command", PUBLISH_TO_BOARD),
        PYTHONPATH=f"{tmp_path}{os.pathsep}{project_root}",
        API_TOKEN=api_token,
        BOARD_URL=http_server.url,
    )
    results = json.loads(process.stdout.splitlines()[-1])
    assert results == [True, [400, True], [200, False], "published"]
    assert [
        (request.method, request.headers["Authorization"], request.body)
        for request in http_server.requests
    ] == [("GET", "Bearer t0ken", b""), ("POST", "Bearer t0ken", b"Spring")]
