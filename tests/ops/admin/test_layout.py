"""The theme overrides Django's stylesheets, which change between releases."""

from itertools import combinations

import pytest


def is_overlapping(box, other_box):
    return all(
        box[axis] < other_box[axis] + other_box[size] and other_box[axis] < box[axis] + box[size]
        for axis, size in (("x", "width"), ("y", "height"))
    )


@pytest.mark.parametrize("width", [390, 1280])
def test_changelist_elements_do_not_overlap(live_server, page, log_in, admin_user, width):
    log_in(page, admin_user)
    page.set_viewport_size({"width": width, "height": 800})
    page.goto(f"{live_server.url}/admin/publishing/article/")

    boxes = {
        selector: page.locator(selector).bounding_box()
        for selector in (".object-tools a", "#changelist-search", "#changelist-filter")
    }
    boxes["heading"] = page.locator("h1").evaluate("""heading => {
        const text = new Range()
        text.selectNodeContents(heading)
        return text.getBoundingClientRect().toJSON()
    }""")

    assert [(a, b) for a, b in combinations(boxes, 2) if is_overlapping(boxes[a], boxes[b])] == []
    assert page.evaluate("document.documentElement.scrollWidth") == width
