"""A test client that follows links and submits forms in the admin, as a browser does."""

from html.parser import HTMLParser

from django.test import Client
from django.utils.html import strip_tags

ARTICLES_URL = "/admin/publishing/article/"
DESTINATIONS_URL = "/admin/publishing/destination/"


class AdminClient:
    """Sends requests as the logged-in `user`, follows redirects, and returns each `Page`."""

    def __init__(self, user):
        self.client = Client()
        self.client.force_login(user)

    def open(self, url, **query):
        return Page(self, self.client.get(url, query, follow=True))

    def open_article(self, article, view="change"):
        return self.open(f"{ARTICLES_URL}{article.pk}/{view}/")

    def post(self, url, data):
        return Page(self, self.client.post(url, data, follow=True))


class Page(HTMLParser):
    """A parsed response, without the navigation bar.

    `values` holds the form's values by name, `links` the URLs by link text, and `intents` the
    values of the visible submit buttons.
    """

    def __init__(self, client, response):
        super().__init__()
        self.client = client
        self.status = response.status_code
        self.url = response.wsgi_request.get_full_path()
        self.html = response.content.decode().split("</nav>", 1)[-1]
        self.text = " ".join(strip_tags(self.html).split())
        self.values, self.links, self.intents = {}, {}, []
        self._form_action = self._current_element = None
        self.feed(self.html)

    def submit(self, **values):
        """Submit the form, with `values` replacing the current ones."""
        return self.client.post(self._form_action or self.url, self.values | values)

    def click(self, link_text):
        """Follow the link with `link_text`."""
        link = self.links[link_text]
        return self.client.open(self.url + link if link.startswith("?") else link)

    def handle_starttag(self, tag, attrs):
        attrs = dict(attrs)
        name, value = attrs.get("name"), attrs.get("value", "")
        self._current_element = (tag, attrs)
        if tag == "form":
            self._form_action = attrs.get("action")
        elif name == "intent" and "hidden" not in attrs:
            self.intents.append(value)
        elif tag == "input" and attrs["type"] == "checkbox":
            if "checked" in attrs:
                self.values.setdefault(name, []).append(value or "on")
        elif tag == "input" and attrs["type"] == "radio":
            if "checked" in attrs:
                self.values[name] = value
        elif tag == "input" and name:
            self.values[name] = value

    def handle_data(self, data):
        tag, attrs = self._current_element or ("", {})
        if tag == "textarea":
            self.values[attrs["name"]] = data.removeprefix("\n")
        elif tag == "a":
            self.links[data.strip()] = attrs["href"]

    def handle_endtag(self, tag):
        self._current_element = None
