"""A test client for the editorial REST API."""

import json

from django.test import Client
from rest_framework.authtoken.models import Token


class ApiClient:
    """Sends requests as `user`. Each method asserts the `status` and returns the JSON body."""

    def __init__(self, user):
        token, _ = Token.objects.get_or_create(user=user)
        self.client = Client(headers={"Authorization": f"Token {token}", "Accept-Language": "en"})

    def send_request(self, method, path, body, status, **headers):
        """`path` is a full URL or is relative to /api/v1/. A string `body` is sent unencoded."""
        url = path if path.startswith("http") else f"/api/v1/{path}"
        content = body if isinstance(body, str) else json.dumps(body)
        response = self.client.generic(method, url, content, "application/json", headers=headers)
        assert response.status_code == status, response.content
        return response.json() if response.content else None

    def get(self, path, status=200):
        return self.send_request("GET", path, "", status)

    def post(self, path, body="", status=200, **headers):
        return self.send_request("POST", path, body, status, **headers)

    def patch(self, path, body, status=200):
        return self.send_request("PATCH", path, body, status)

    def delete(self, path, status=204):
        return self.send_request("DELETE", path, "", status)

    def list_ids(self, path):
        """Return the IDs on the page of results at `path`."""
        return [row["id"] for row in self.get(path)["results"]]
