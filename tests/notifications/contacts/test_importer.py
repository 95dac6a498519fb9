"""The `import_contacts` command."""

from io import StringIO

import pytest
from django.core.management import CommandError, call_command

from notifications.models import Contact
from tests.notifications.contacts.rows import ANNA, BORIS, apply_updates, get_subscriber_ids

pytestmark = pytest.mark.django_db


@pytest.fixture
def run_import(tmp_path):
    def run_command(text, *arguments, file_encoding="utf-8"):
        path = tmp_path / "contacts.csv"
        path.write_bytes(text.encode(file_encoding))
        output = StringIO()
        try:
            call_command("import_contacts", path, *arguments, stdout=output, stderr=output)
        except CommandError as error:
            output.write(f"Error: {error}")
        return output.getvalue()

    return run_command


def get_stored_contacts():
    return list(Contact.objects.order_by("pk").values_list("full_name", "email", "phone"))


@pytest.mark.parametrize(
    "text",
    [
        f'user_id,full_name,email,phone\n{ANNA},"Анна, агент",a@example.com,+79161234567',
        "\ufeffUser ID;Full Name;E-mail;PHONE\r\n"
        f"{ANNA};Анна, агент;a@example.com;8 (916) 123-45-67",
        "sep=;\nEmail;;;\n;;;\nПочта;ФИО;Телефон;UserId\n\n"
        f"a@example.com;Анна, агент;89161234567;{ANNA}",
        f"user_id\tname\temail\tphone\t\r{ANNA}\tАнна, агент\0\t a@example.com \t79161234567\t\t\r",
        '\ufeff"user_id", "name", "email", "phone"\n'
        f'{ANNA}, "Анна,\nагент", a@example.com, 9161234567',
    ],
)
def test_csv_dialects(run_import, text):
    assert run_import(text) == "Added: 1\nBad rows: 0\n"
    assert get_stored_contacts() == [("Анна, агент", "a@example.com", "+79161234567")]


def test_encoding_option(run_import):
    text = f"user_id;full_name\n{ANNA};Анна"
    assert "is not utf-8 text" in run_import(text, file_encoding="cp1251")
    assert "no text encoding called" in run_import(text, "--encoding", "russian")
    assert get_stored_contacts() == []
    run_import(text, "--encoding", "cp1251", file_encoding="cp1251")
    assert get_stored_contacts() == [("Анна", "", "")]


def test_invalid_rows_are_skipped(run_import, monkeypatch):
    monkeypatch.setattr("notifications.contacts.importer.BATCH_SIZE", 2)
    output = run_import(
        "Staff list\nuser_id,full_name,email\n"
        f'{ANNA},"Anna\nSokolova",a@example.com\n'
        "42,Nobody,nobody\n"
        f"{BORIS},Boris, agent,b@example.com\n"
        f"{BORIS},Boris,b@example.com\n"
        f'{BORIS},"Boris,c@example.com\n{BORIS},Boris,d@example.com\n'
    )
    assert output.splitlines()[:5] == [
        "Line 5: user_id: This is not a UUID. email: This is not an email address.",
        "Line 6: There are more cells than columns. Quote any value that holds the separator.",
        "Line 8: A quotation mark is out of place. Skipped up to and including line 9.",
        "Added: 2",
        "Bad rows: 3",
    ]
    assert "Error: Skipped 3 invalid rows in " in output
    assert get_stored_contacts() == [
        ("Anna Sokolova", "a@example.com", ""),
        ("Boris", "b@example.com", ""),
    ]


def test_missing_columns_are_unchanged(run_import):
    apply_updates({"user_id": ANNA, "full_name": "Anna", "phone": "+79161234567"})
    output = run_import(f"user_id,email,mobile\n{ANNA},a@example.com,1")
    assert "Columns that were ignored: mobile." in output
    assert get_stored_contacts() == [("Anna", "a@example.com", "+79161234567")]


def test_email_list_subscribes(run_import):
    output = run_import("Email\na@example.com\nA@example.com\nb@example.com\n")
    assert "list of subscribers" in output
    assert len(get_subscriber_ids()) == 2


@pytest.mark.parametrize(
    ("text", "expected_error"),
    [
        ("", "No header"),
        (f"{ANNA},a@example.com", "No header"),
        (f"uid,email\n{ANNA},a@example.com", "Add the column user_id"),
        (f"user_id,email,E-mail\n{ANNA},a@example.com,b@example.com", "two columns for email"),
        pytest.param("email\n" + "a" * 200_000, "A line is longer", id="long line"),
    ],
)
def test_invalid_file_imports_nothing(run_import, text, expected_error):
    assert expected_error in run_import(text)
    assert get_stored_contacts() == []


def test_missing_file_error(tmp_path):
    with pytest.raises(CommandError, match=r"Cannot read .*nothing\.csv: No such file"):
        call_command("import_contacts", tmp_path / "nothing.csv")
