from zoneinfo import ZoneInfo

import pytest
from minijinja import TemplateError

from notifications.kinds.registry import KINDS, TemplateSource
from notifications.templating.renderer import Renderer
from notifications.templating.validation import render_sample
from tests.limits.resource_limits import limit_resources

EXPENSIVE_TEMPLATES = {
    "doubling": '{% set s = "ab" %}' + "{% set s = s ~ s %}" * 40 + "{{ s }}",
    "repetition": '{{ "x" * 90000000 }}' * 100,
    "replacing": '{{ "x"' + '|replace("x", "xxxxxxxxxx")' * 12 + " }}",
    "indenting": '{{ "a\nb"|indent(9000000000) }}',
    "loop": '{% for a in "'
    + "x" * 400
    + '" %}{% for b in "0123456789" %}'
    + "я" * 19_000
    + "{% endfor %}" * 2,
    "long expression": "{{ link" + "~link" * 3900 + " }}",
    "long sum": "{{ link" + "+1" * 9990 + " }}",
    "huge expression": "{{ link" + "~link" * 400_000 + " }}",
    "many branches": "{%if 0%}" + "{%elif 0%}" * 1990 + "{%endif%}",
    "long source": "{{ link }}" + "x" * 19_991,
    "open tags": '{{ "' * 5000,
}


def render_preview(source, part="email"):
    template_source = TemplateSource(**{"title": "A", part: source})
    return render_sample(KINDS["DealCreated"], "en", template_source, zone=ZoneInfo("UTC"))[part]


@pytest.mark.parametrize("source", EXPENSIVE_TEMPLATES.values(), ids=EXPENSIVE_TEMPLATES)
@limit_resources(cpu_seconds=20)
def test_preview_rejects_expensive_template(source):
    assert render_preview(source).error_message


@pytest.mark.parametrize(
    ("part", "limit"),
    [("title", 500), ("in_app", 5000), ("email", 20_000), ("sms", 2000), ("telegram", 5000)],
)
@limit_resources()
def test_source_length_limits(part, limit):
    source = "{{ link }}" * (limit // 10)

    assert render_preview(source, part).error_message == ""
    assert f"at most {limit} characters" in render_preview(source + "я", part).error_message


@pytest.mark.parametrize(
    ("part", "limit"),
    [("title", 250), ("in_app", 5000), ("email", 50_000), ("sms", 1600), ("telegram", 3500)],
)
@limit_resources()
def test_output_length_limits(part, limit):
    renderer = Renderer(TemplateSource(**{"title": "A", part: "{{ text }}"}))
    text = "!".rjust(limit, "я")

    assert renderer.render(part, {"text": text}) == text
    assert len(renderer.render(part, {"text": text + "я"})) == limit


@limit_resources()
def test_fuel_limit_stops_long_loop():
    def render_loop(iteration_count):
        loop = f"{{% for n in range({iteration_count}) %}}x{{% endfor %}}"
        return Renderer(TemplateSource("A", email=loop)).render("email", {})

    assert render_loop(4000) == "x" * 4000
    with pytest.raises(TemplateError, match="fuel"):
        render_loop(100_000)
