"""Private views of one loaded database, at a cost that follows what an episode touches."""

import copy
import json
from collections.abc import Iterable, Iterator
from datetime import date
from enum import Enum
from typing import Any

from pydantic import BaseModel

_SCALARS = frozenset({str, int, float, bool, type(None)})


class _Table(dict[Any, Any]):
    """A dictionary that copies a shared value before any of its methods hands it out."""

    __slots__ = ("_shared",)

    def __init__(self, shared: dict[Any, Any]) -> None:
        super().__init__(shared)
        self._shared = shared

    def _own(self, keys: Iterable[Any]) -> Any:
        plain: Any = super()
        shared = self._shared
        for key in keys:
            if key in shared and plain.get(key) is shared[key] is not None:
                self[key] = private(shared[key])
        return plain

    def __getitem__(self, key: Any) -> Any:
        return self._own([key]).__getitem__(key)

    def get(self, key: Any, *default: Any) -> Any:
        return self._own([key]).get(key, *default)

    def pop(self, key: Any, *default: Any) -> Any:
        return self._own([key]).pop(key, *default)

    def setdefault(self, key: Any, *default: Any) -> Any:
        return self._own([key]).setdefault(key, *default)

    def popitem(self) -> Any:
        return self._own(self).popitem()

    def values(self) -> Any:
        return self._own(self).values()

    def items(self) -> Any:
        return self._own(self).items()

    def __iter__(self) -> Iterator[Any]:
        # With its own __iter__, dict(table), table.copy() and ** go through __getitem__.
        return super().__iter__()


def private(value: Any) -> Any:
    """A copy of `value` through which no write, at any depth, reaches the original."""
    kind = type(value)
    if kind is dict:
        return _Table(value)
    if kind is list:
        return [item if type(item) in _SCALARS else private(item) for item in value]
    if isinstance(value, BaseModel):
        row = value.__copy__()
        fields = vars(row)
        for name, field in fields.items():
            if type(field) not in _SCALARS:
                fields[name] = private(field)
        return row
    return value if isinstance(value, Enum | date) else copy.deepcopy(value)


def _intact(mine: Any, shared: Any) -> bool:
    """Whether `mine` is surely unchanged. Identity, unlike ==, tells 1 from 1.0 as tau2 does."""
    if mine is shared:
        return True
    if isinstance(mine, dict) and isinstance(shared, dict):
        return len(mine) == len(shared) and not _touched(mine, shared)
    if isinstance(mine, list) and isinstance(shared, list):
        return len(mine) == len(shared) and all(map(_intact, mine, shared))
    if isinstance(mine, BaseModel) and type(mine) is type(shared):
        return _intact(vars(mine), vars(shared))
    return False


def _touched(mine: dict[Any, Any], shared: dict[Any, Any]) -> list[Any]:
    return [
        key
        for key, value in dict.items(mine)
        if key not in shared or (value is not shared[key] and not _intact(value, shared[key]))
    ]


def _text(value: Any) -> str:
    return json.dumps(value, sort_keys=True, default=str)


def changes(mine: BaseModel, shared: BaseModel) -> str:
    """What was changed in a private database: equal for two exactly when tau2's hashes are."""
    found = {}
    for name, table in vars(mine).items():
        original = getattr(shared, name)
        if not isinstance(original, dict):
            found[name] = mine.model_dump(include={name})
            continue
        removed = original.keys() - dict.keys(table)
        if keys := removed.union(_touched(table, original)):
            after, before = (db.model_dump(include={name: keys})[name] for db in (mine, shared))
            differing = [key for key in keys if _text(after.get(key)) != _text(before.get(key))]
            if differing:
                found[name] = {key: after.get(key) for key in differing}
    return _text(found)
