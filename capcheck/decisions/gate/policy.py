"""The limits that a gate applies, and the TOML file that sets them."""

import difflib
import os
import tomllib
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, ValidationError

from capcheck.core.errors import CapcheckError
from capcheck.core.files import read_text
from capcheck.core.findings import Pattern

Share = Annotated[float, Field(ge=0, le=1, strict=True)]
Words = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class Waiver(BaseModel):
    """Accepts a known pattern."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    claim: Words
    triggers: list[Words] = []
    """If given, the pattern must have one of these among its trigger terms."""
    reason: Words

    def covers(self, pattern: Pattern) -> bool:
        if _plain(self.claim) != _plain(pattern.claim):
            return False
        return not self.triggers or any(_plain(t) in trigger_names(pattern) for t in self.triggers)


class Policy(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    max_confirmed_patterns: Annotated[int, Field(ge=0, strict=True)] = 0
    """A model trained on the data would learn even one."""
    max_false_share: Share = 0.25
    """Allowing for the judge's errors puts clean human captions at up to about a fifth."""
    max_flagged_share: Share = 0.10
    """Twice the false alarms that the default thresholds may raise on clean captions."""
    max_unscored_share: Share = 0.05
    """Leaves room for the few broken files of any large delivery."""
    max_suspected_share: Share = 0.05
    """An open question about more rows than this should be settled before training."""
    waive: list[Waiver] = []


def trigger_names(pattern: Pattern) -> set[str]:
    return {_plain(name) for name in (pattern.trigger, *pattern.trigger_terms) if name}


def _plain(words: str) -> str:
    return " ".join(words.casefold().split())


def read_policy(path: str | os.PathLike[str]) -> Policy:
    try:
        return Policy.model_validate(tomllib.loads(read_text(path, "policy")))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise CapcheckError(f"The policy {path} is not valid TOML: {error}.") from error
    except ValidationError as error:
        faults = " ".join(_explain(fault) for fault in error.errors())
        raise CapcheckError(f"The policy {path} cannot be used. {faults}") from error


def _explain(fault: Any) -> str:
    place = fault["loc"]
    in_waiver = len(place) > 2
    key = place[2] if in_waiver else place[0]
    where = f" in waiver {place[1] + 1}" if in_waiver else ""
    if fault["type"] == "extra_forbidden":
        return f"Unknown key `{key}`{where}: {_suggest(key, in_waiver)}"
    if fault["type"] == "missing":
        return f"`{key}` is missing{where}."
    if key == "waive":
        return "Start each waiver with [[waive]], then give its `claim` and `reason`."
    if key.endswith("_share"):
        return f"`{key}` is {fault['input']!r}: give a number from 0 to 1, such as 0.05 for 5%."
    return f"`{key}`{where} is {fault['input']!r}: {fault['msg'].lower()}."


def _suggest(key: str, in_waiver: bool) -> str:
    if in_waiver and key in Policy.model_fields:
        return "limits go above the first [[waive]]."
    known = list((Waiver if in_waiver else Policy).model_fields)
    close = difflib.get_close_matches(key, known, n=1)
    return f"did you mean `{close[0]}`?" if close else f"the keys are {', '.join(known)}."
