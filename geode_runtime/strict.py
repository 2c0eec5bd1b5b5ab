"""Validation of what users type, with errors in plain words."""

import difflib
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator


class Strict(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _name_the_misspelling(cls, values: Any) -> Any:
        for key in values if isinstance(values, dict) else ():
            if key not in cls.model_fields:
                nearest = difflib.get_close_matches(str(key).lower(), cls.model_fields, n=1)
                known = f"Known keys: {', '.join(cls.model_fields)}"
                hint = f"Did you mean `{nearest[0]}`?" if nearest else known
                raise ValueError(f"unknown key `{key}`. {hint}")
        return values


def problems(error: ValidationError) -> str:
    lines = []
    for problem in error.errors():
        place, cause = ".".join(map(str, problem["loc"])), problem["msg"]
        if problem["type"] == "model_type":
            cause = f"must be a table, written [{place}]"
        lines.append(f"{place}: {cause.removeprefix('Value error, ')}".removeprefix(": "))
    return "; ".join(lines)
