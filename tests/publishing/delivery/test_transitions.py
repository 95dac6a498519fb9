"""One module makes all the state transitions of a publication."""

import ast

from django.conf import settings

from publishing.models import Publication

SOURCE_PACKAGES = ("config", "crm_ingest", "notifications", "ops", "outbound", "publishing")


def test_only_transitions_module_calls_fsm():
    transitions = Publication().get_all_publish_state_transitions()
    transition_names = {transition.name for transition in transitions}
    references = {
        (path.relative_to(settings.BASE_DIR).as_posix(), node.attr)
        for package in SOURCE_PACKAGES
        for path in (settings.BASE_DIR / package).rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Attribute) and node.attr in transition_names
    }
    assert transition_names
    assert references == {("publishing/delivery/transitions.py", name) for name in transition_names}
