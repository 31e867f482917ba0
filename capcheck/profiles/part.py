"""The base of a profile's parts."""

from typing import Any, ClassVar

from pydantic import BaseModel, ConfigDict, model_validator


class Part(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    retired: ClassVar[frozenset[str]] = frozenset()
    """Fields that profiles of earlier releases have, and that nothing reads any more."""

    @model_validator(mode="before")
    @classmethod
    def _without_retired(cls, fields: Any) -> Any:
        if not isinstance(fields, dict):
            return fields
        return {name: value for name, value in fields.items() if name not in cls.retired}
