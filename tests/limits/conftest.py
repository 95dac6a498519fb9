import pytest
from django.contrib.auth.models import User
from rest_framework.authtoken.models import Token
from rest_framework.test import APIClient


@pytest.fixture
def api(db, settings, tmp_path):
    """A superuser's client with a token and a session, warmed up so that children import less."""
    settings.MEDIA_ROOT = tmp_path
    token = Token.objects.create(user=User.objects.create_superuser("root"))
    client = APIClient(headers={"Authorization": f"Token {token.key}"})
    client.force_login(token.user)
    client.get("/api/v1/articles/")
    return client
