"""Wrappers for django-fsm. No other module imports the library."""

from collections.abc import Callable, Iterable
from typing import Any

from django.db import models
from django_fsm import FSMField
from django_fsm import transition as untyped_transition


def transition[Method: Callable[..., Any]](
    *, field: Any, source: Any, target: Any
) -> Callable[[Method], Method]:
    """Return django-fsm's `transition` decorator, typed to preserve the method's signature."""
    decorator: Callable[[Method], Method] = untyped_transition(field, source=source, target=target)
    return decorator


class StateField(FSMField):
    """A state that only transitions can change.

    Migrations reference this class and not the library's, which keeps the library replaceable.
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **{"max_length": 20, **kwargs, "protected": True})  # type: ignore[no-untyped-call]

    def __set__(self, instance: Any, value: Any) -> None:
        # full_clean() assigns each field the value that it already has.
        if self.attname not in vars(instance) or vars(instance)[self.attname] != value:
            super().__set__(instance, value)


class StatefulModel(models.Model):
    """A model whose `refresh_from_db` also reloads its protected state fields."""

    class Meta:
        abstract = True

    def refresh_from_db(
        self,
        using: str | None = None,
        fields: Iterable[str] | None = None,
        from_queryset: Any = None,
    ) -> None:
        state_fields = {
            field.attname for field in self._meta.concrete_fields if isinstance(field, StateField)
        }
        if fields is not None:
            fields = list(fields)
            state_fields.intersection_update(fields)
        # A protected field accepts a value only while it has none.
        for name in state_fields:
            vars(self).pop(name, None)
        super().refresh_from_db(using, fields, from_queryset)
        if fields is None:
            super().refresh_from_db(using, state_fields, from_queryset)
