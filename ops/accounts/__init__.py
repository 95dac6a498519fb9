"""Staff accounts: roles, the user admin, password reset, login lockout and API tokens."""
