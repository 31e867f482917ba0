"""The limits that a gate applies, and the TOML file that sets them."""

import difflib
import os
import tomllib
from collections.abc import Iterable
from typing import Annotated, Any, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationError,
    field_validator,
    model_validator,
)

from capcheck.claims.kinds import KINDS, kind_of
from capcheck.core.errors import CapcheckError
from capcheck.core.files import read_text
from capcheck.core.findings import Pattern

MOSTLY = 0.5

Share = Annotated[float, Field(ge=0, le=1, strict=True)]
Words = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class Waiver(BaseModel):
    """Accepts a known pattern."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    claim: Words
    """As the verdict words it: "bottle", or "no pneumothorax"."""
    kind: str | None = None
    """If given, the pattern must be of this kind, and `claim` may be its bare concept."""
    triggers: list[Words] = []
    """If given, the pattern must have one of these among its trigger terms."""
    reason: Words

    @field_validator("kind")
    @classmethod
    def _known(cls, kind: str | None) -> str | None:
        if kind is not None and kind not in KINDS:
            raise ValueError(f"the kinds are {', '.join(KINDS)}")
        return kind

    def covers(self, pattern: Pattern) -> bool:
        names = [
            kind_of(pattern.kind).label(pattern.claim),
            *([pattern.claim] if self.kind else []),
        ]
        if self.kind not in (None, pattern.kind) or _plain(self.claim) not in map(_plain, names):
            return False
        return not self.triggers or self.names_one_of(trigger_names(pattern))

    def names_one_of(self, terms: Iterable[str]) -> bool:
        return not set(map(_plain, self.triggers)).isdisjoint(map(_plain, terms))


class GroupLimits(BaseModel):
    """Limits that each group of one column must keep by itself."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    column: Words
    value: Words | None = None
    """If given, the limits are for this group alone, in place of the column's."""
    min_rows: Annotated[int, Field(ge=1, strict=True)] = 1
    max_false_claim_share: Share | None = None
    max_flagged_share: Share | None = None
    max_unscored_share: Share | None = None
    max_defect_share: Share | None = None

    @property
    def limits(self) -> dict[str, float]:
        """By the rule's name."""
        return {k[4:]: limit for k, limit in self if k.startswith("max_") and limit is not None}

    @model_validator(mode="after")
    def _limits_something(self) -> Self:
        if not self.limits:
            raise ValueError("it sets no limit")
        return self


class Policy(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    max_confirmed_patterns: Annotated[int, Field(ge=0, strict=True)] = 0
    """A model trained on the data would learn even one."""
    max_false_claim_share: Share = 0.10
    """Above the interval of good human captions, and far below that of a poor captioner's."""
    max_false_share: Share = 0.25
    """The interval of good human captions reaches about a fifth."""
    max_flagged_share: Share = 0.10
    """Twice the false alarms that the default thresholds may raise on clean captions."""
    max_unscored_share: Share = 0.05
    """Leaves room for the few broken files of any large delivery."""
    max_suspected_share: Share = 0.05
    """An open question about more rows than this should be settled before training."""
    max_unchecked_share: Share = 0.20
    """Twice what long generated captions spend on sentences that claim nothing, such as a mood."""
    max_unchecked_text_share: Share | None = None
    """Counts clauses and single claims too. How much is usual depends on the models."""
    max_defect_share: Share = 0.05
    """For each defect that has no limit of its own. It is the room that broken files get."""
    max_refusal_share: Share | None = None
    max_error_message_share: Share | None = None
    max_placeholder_share: Share | None = None
    max_file_name_share: Share | None = None
    max_repetition_loop_share: Share | None = None
    max_cut_off_share: Share | None = None
    max_leaked_reasoning_share: Share | None = None
    max_special_tokens_share: Share | None = None
    max_echoed_prompt_share: Share | None = None
    max_chatter_share: Share | None = None
    max_wrapper_share: Share | None = None
    max_language_switch_share: Share | None = None
    max_bad_encoding_share: Share | None = None
    max_boilerplate_share: Share | None = None
    baseline_margin: Share = 0.05
    """How much worse than its baseline a share may be, for all that the two runs can show."""
    waive: list[Waiver] = []
    group: list[GroupLimits] = []

    def limit(self, rule: str) -> float:
        own: float | None = getattr(self, f"max_{rule}")
        return self.max_defect_share if own is None else own

    def waiver_of(self, pattern: Pattern) -> Waiver | None:
        """Waivers that name triggers must between them explain most of it, and miss no trigger."""
        own = [waiver for waiver in self.waive if waiver.covers(pattern)]
        whole = [
            one for one in own if not one.triggers or one.names_one_of([pattern.subject or ""])
        ]
        named = [any(one.names_one_of(each.terms) for one in own) for each in pattern.triggers]
        rest = pattern.everywhere and sum(each.share for each in pattern.triggers) < MOSTLY
        return next(iter(whole or (own if all(named) and not rest else [])), None)

    def names(self, rule: str) -> bool:
        return f"max_{rule}" in self.model_fields_set


def trigger_names(pattern: Pattern) -> set[str]:
    """Earlier releases gave "red bus" the trigger "bus", so a subject counts as one."""
    further = (term for trigger in pattern.triggers for term in trigger.terms)
    names = pattern.trigger, pattern.subject, *pattern.trigger_terms, *further
    return {_plain(name) for name in names if name}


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
    table = place[0] if len(place) > 2 else None
    key = place[2] if table else place[0]
    where = f" in {'waiver' if table == 'waive' else table} {place[1] + 1}" if table else ""
    if fault["type"] == "extra_forbidden":
        return f"Unknown key `{key}`{where}: {_suggest(key, table)}"
    if fault["type"] == "missing":
        return f"`{key}` is missing{where}."
    if key == "waive":
        return "Start each waiver with [[waive]], then give its `claim` and `reason`."
    if key == "group":
        return "Start limits for groups with [[group]], then give its `column` and a limit."
    if key.endswith(("_share", "_margin")):
        return f"`{key}` is {fault['input']!r}: give a number from 0 to 1, such as 0.05 for 5%."
    why = fault["msg"].lower().removeprefix("value error, ")
    return f"`{key}`{where} is {fault['input']!r}: {why}."


def _suggest(key: str, table: str | None) -> str:
    if table and key in Policy.model_fields:
        return f"limits {'for the whole run ' * (table == 'group')}go above the first [[{table}]]."
    model = Policy if table is None else Waiver if table == "waive" else GroupLimits
    known = list(model.model_fields)
    close = difflib.get_close_matches(key, known, n=1)
    return f"did you mean `{close[0]}`?" if close else f"the keys are {', '.join(known)}."
