"""A gate's verdict as text, JSON, JUnit XML and Markdown."""

import re
from collections.abc import Callable
from xml.etree import ElementTree

from capcheck.claims.kinds import kind_of
from capcheck.core.text import printable
from capcheck.decisions.gate.result import Rule, Verdict

HEADLINES = {"pass": "Gate passed", "fail": "Gate failed", "inconclusive": "Gate inconclusive"}
# An inconclusive rule stops a pipeline, so a CI server must not show it as merely skipped.
JUNIT_TAGS = {"fail": "failure", "inconclusive": "error", "skipped": "skipped"}


def as_text(verdict: Verdict) -> str:
    columns, rows = _table(verdict)
    widths = [max(map(len, cells)) for cells in zip(columns, *rows, strict=True)]

    def line(cells: list[str]) -> str:
        return "  ".join(map(str.ljust, cells, widths)).rstrip()

    lines = [line(columns)]
    for rule, row in zip(verdict.rules, rows, strict=True):
        lines += [line(row), f"    {_one_line(rule.detail)}"]
    if remarks := _remarks(verdict):
        lines += ["", *map(_one_line, remarks)]
    return "\n".join([*lines, "", _one_line(_headline(verdict))]) + "\n"


def as_json(verdict: Verdict) -> str:
    return verdict.model_dump_json(indent=2, ensure_ascii=True) + "\n"


def as_markdown(verdict: Verdict) -> str:
    columns, rows = _table(verdict)
    table = [[*columns, "Detail"], ["---"] * (len(columns) + 1)]
    table += [[*row, _escape(rule.detail)] for rule, row in zip(verdict.rules, rows, strict=True)]
    lines = [f"## capcheck: {HEADLINES[verdict.status].lower()}", ""]
    lines += [f"Run: {_escape(verdict.run)}", ""]
    lines += [f"| {' | '.join(cells)} |" for cells in table]
    if remarks := _remarks(verdict):
        lines += ["", *(f"- {_escape(remark)}" for remark in remarks)]
    return "\n".join(lines) + "\n"


def as_junit(verdict: Verdict) -> str:
    statuses = [rule.status for rule in verdict.rules]
    counts = {
        "tests": str(len(statuses)),
        "failures": str(statuses.count("fail")),
        "errors": str(statuses.count("inconclusive")),
        "skipped": str(statuses.count("skipped")),
    }
    root = ElementTree.Element("testsuites", counts)
    name = f"capcheck gate {_one_line(verdict.run)}"
    suite = ElementTree.SubElement(root, "testsuite", {"name": name, **counts})
    columns, rows = _table(verdict)
    for rule, row in zip(verdict.rules, rows, strict=True):
        case = ElementTree.SubElement(suite, "testcase", classname="capcheck.gate", name=rule.name)
        detail = _one_line(rule.detail)
        figures = [f"{column}: {cell}" for column, cell in zip(columns, row, strict=True)]
        if rule.status in JUNIT_TAGS:
            outcome = JUNIT_TAGS[rule.status]
            ElementTree.SubElement(case, outcome, type=rule.status, message=detail).text = detail
        ElementTree.SubElement(case, "system-out").text = "\n".join([*figures[1:], detail])
    ElementTree.SubElement(suite, "system-out").text = "\n".join(map(_one_line, _remarks(verdict)))
    ElementTree.indent(root)
    return ElementTree.tostring(root, encoding="us-ascii", xml_declaration=True).decode() + "\n"


FORMATS: dict[str, Callable[[Verdict], str]] = {
    "text": as_text,
    "json": as_json,
    "junit": as_junit,
    "markdown": as_markdown,
}


def _headline(verdict: Verdict) -> str:
    deciding = [rule.name for rule in verdict.rules if rule.status == verdict.status]
    return HEADLINES[verdict.status] + ("." if verdict.passed else f": {', '.join(deciding)}.")


def _table(verdict: Verdict) -> tuple[list[str], list[list[str]]]:
    columns = ["Rule", "Result", "Value", "Interval", "Limit"]
    if any(rule.baseline is not None for rule in verdict.rules):
        columns.append("Baseline")
    return columns, [_cells(rule)[: len(columns)] for rule in verdict.rules]


def _cells(rule: Rule) -> list[str]:
    def figure(value: float | None) -> str:
        if value is None:
            return "-"
        if rule.name.endswith("_share"):
            return f"{value:.1%}" if value == 0 or value >= 0.001 else f"{value * 100:.2g}%"
        return f"{value:,}" if isinstance(value, int) else f"{value:.2f}"

    interval = "-"
    if rule.interval is not None:
        low, high = rule.interval.low, rule.interval.high
        interval = "exact" if low == high else f"{figure(low)} to {figure(high)}"
    result = rule.status.upper() if rule.status in ("fail", "inconclusive") else rule.status
    limits = [figure(rule.limit), figure(rule.baseline)]
    return [rule.name, result, figure(rule.value), interval, *limits]


def _remarks(verdict: Verdict) -> list[str]:
    def name(claim: str, triggers: list[str]) -> str:
        named = " or ".join(f'"{trigger}"' for trigger in triggers if trigger)
        return f'"{claim}" with {named}' if named else f'"{claim}"'

    return [
        *(
            f"Waived: {name(kind_of(w.kind).label(w.claim), [w.trigger or ''])}. Reason: {w.reason}"
            for w in verdict.waived
        ),
        *(
            f"Unused waiver: {name(w.claim, w.triggers)} matches no pattern."
            for w in verdict.unused_waivers
        ),
        *verdict.notes,
    ]


def _one_line(text: str) -> str:
    """Also free of the characters that XML forbids."""
    return re.sub("[\ufffe\uffff]", "\ufffd", printable(" ".join(text.split())))


def _escape(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~#@$!]", r"\\\g<0>", _one_line(text))
