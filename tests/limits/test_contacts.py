import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from notifications.models import Contact
from tests.limits.resource_limits import limit_resources
from tests.support.crm_events import make_user_id

MIB = 2**20


def upload_csv(api, content):
    form = {"file": SimpleUploadedFile("contacts.csv", content), "encoding": "utf-8"}
    return api.post("/admin/notifications/contact/import/", form, format="multipart").text


def count_imported_contacts():
    return Contact.objects.filter(account=None).count()


@limit_resources(megabytes=96)
def test_upload_size_limit(api):
    rows = (f"{make_user_id(number)},".ljust(1023) + "\n" for number in range(10_239))
    content = ("user_id,notes".ljust(1023) + "\n" + "".join(rows)).encode()
    assert len(content) == 10 * MIB

    assert "over 10 MB" in upload_csv(api, content + b"\n")
    upload_csv(api, content)
    assert count_imported_contacts() == 10_239


@limit_resources()
def test_csv_line_length_limit(api):
    def build_csv(length):
        return b"user_id,notes\n" + f"{make_user_id(1)},".ljust(length, "x").encode()

    assert "longer than 100000" in upload_csv(api, build_csv(100_001))
    upload_csv(api, build_csv(100_000))
    assert count_imported_contacts() == 1


@pytest.mark.parametrize(("count", "status", "expected_count"), [(1000, 200, 1000), (1001, 400, 0)])
@limit_resources()
def test_api_batch_size_limit(api, count, status, expected_count):
    contacts = [{"user_id": make_user_id(number)} for number in range(count)]

    response = api.post("/api/v1/contacts/", {"contacts": contacts})

    assert (response.status_code, count_imported_contacts()) == (status, expected_count)
