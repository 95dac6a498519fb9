"""Django REST framework components shared by all API endpoints."""
