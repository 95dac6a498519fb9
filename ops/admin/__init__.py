"""The admin site, its home page, the operations page and the delivery explanation page.

This module must not import a ModelAdmin. Django imports `ops.admin.site` to create `admin.site`,
which has to exist before a model is registered. `VestnikAdminConfig` registers this app's models.
"""
