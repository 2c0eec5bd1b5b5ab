import copy
import json
import pickle
import random

import pytest
from crucible_tau2.database import changes, private
from pydantic import BaseModel


class Row(BaseModel):
    price: int | float
    tags: list[str]
    parts: dict[str, "Row"] = {}


class Database(BaseModel):
    rows: dict[str, Row]
    log: list[Row]


def loaded():
    leaf = {"price": 1, "tags": ["x"]}
    rows = {key: leaf | {"parts": {"p": leaf, "q": leaf}} for key in "abc"}
    return Database.model_validate({"rows": rows, "log": [leaf]})


WAYS_TO_A_ROW = {
    "key": lambda table: table[next(iter(table))],
    "get": lambda table: table.get(next(iter(table))),
    "values": lambda table: next(iter(table.values())),
    "items": lambda table: next(iter(table.items()))[1],
    "reversed": lambda table: next(reversed(table.values())),
    "reversed items": lambda table: next(reversed(table.items()))[1],
    "reversed keys": lambda table: table[next(reversed(table))],
    "setdefault": lambda table: table.setdefault(next(iter(table))),
    "pop": lambda table: table.pop(next(iter(table))),
    "popitem": lambda table: table.popitem()[1],
    "dict": lambda table: dict(table).popitem()[1],
    "unpacked": lambda table: {**table}.popitem()[1],
    "copy": lambda table: table.copy().popitem()[1],
    "copy.copy": lambda table: copy.copy(table).popitem()[1],
    "deepcopy": lambda table: copy.deepcopy(table).popitem()[1],
    "pickle": lambda table: pickle.loads(pickle.dumps(table)).popitem()[1],
    "union": lambda table: ({} | table).popitem()[1],
    "validated": lambda table: Row(price=0, tags=[], parts=table).parts.popitem()[1],
}


def dumped(database):
    return json.dumps(database.model_dump(), sort_keys=True)


@pytest.mark.parametrize("way", WAYS_TO_A_ROW)
def test_a_write_acts_as_on_a_full_copy_and_never_reaches_the_original(way):
    shared = loaded()
    view, full = private(shared), loaded()
    for database in (view, full):
        row = WAYS_TO_A_ROW[way](database.rows)
        row.price = 2
        WAYS_TO_A_ROW[way](row.parts).tags.append("y")
    assert dumped(shared) == dumped(loaded())
    assert dumped(view) == dumped(full)


def _edit(database, chance):
    key = chance.choice("abz")
    row = database.rows.get(key)
    match chance.randrange(6):
        case 0:
            database.rows.pop(key, None)
        case 1:
            database.rows[key] = loaded().rows["a"]
        case 2 if row:
            row.price = chance.choice([1, 1.0])
        case 3:
            for each in database.rows.values():
                each.parts["p"].tags = [chance.choice("xy")]
        case 4:
            database.log[0].price = chance.choice([1, 2])
        case 5:
            database.rows = dict(database.rows)


def test_changes_are_equal_exactly_when_whole_dumps_are():
    shared, chance, pairs = loaded(), random.Random(1), set()
    for _ in range(600):
        view = private(shared)
        for _ in range(chance.randrange(4)):
            _edit(view, chance)
        pairs.add((changes(view, shared), dumped(view)))
    assert 20 < len(pairs) == len({mine for mine, _ in pairs}) == len({whole for _, whole in pairs})
