"""Builds `report.html` from a run's folder, with no model and no dataset."""

from collections import Counter
from collections.abc import Mapping
from datetime import datetime
from pathlib import Path, PurePath

from capcheck.core.files import write_atomic
from capcheck.decisions.gate.rules import gate, interrupted
from capcheck.reports import charts
from capcheck.reports.commands import PolicyLike, commands_for
from capcheck.reports.groups import groupings, ranking_table
from capcheck.reports.image_map import image_map
from capcheck.reports.page import render
from capcheck.reports.pictures import Album
from capcheck.reports.rows import Rows
from capcheck.reports.selection import MOST_GROUPS
from capcheck.reports.shares import shares_of
from capcheck.reports.thumbnails import load_thumbnails
from capcheck.reports.words import without_secrets
from capcheck.runs.folder import Run
from capcheck.runs.review import read_review


def write_report(
    run: Run, images: bool = True, policy: PolicyLike = None, review: Path | None = None
) -> Path:
    """Write the run's page. It shows the gate's verdict under `policy`, or under the default.

    With a `review`, the verdict and the false shares follow its decisions.
    """
    thumbnails = load_thumbnails(run) if images else None
    write_atomic(run.report, page(run, thumbnails, "report.html.j2", policy, review))
    return run.report


def page(
    run: Run,
    thumbnails: Mapping[str, bytes] | None,
    template: str,
    policy: PolicyLike = None,
    review: Path | None = None,
    **context: object,
) -> str:
    decided = None if review is None else read_review(review, run)
    shares = shares_of(run, decided)
    commands = commands_for(run, policy, review, thumbnails is not None)
    album = Album(thumbnails or {})
    rows = Rows(run)
    galleries = {pattern.id: rows.galleries(pattern, album) for pattern in run.patterns}
    browsed = rows.for_browser()
    layout = image_map(run, {row["key"] for row in browsed})
    points = layout.points if layout else []
    return render(
        template,
        record=run.record,
        finished=run.finished,
        commands=commands,
        interrupted=interrupted(run),
        notes=_notes(run),
        name=dataset_name(run),
        date=_date(run.record.created),
        verdict=gate(run, policy, review=review),
        reviewed=decided is not None,
        shares=shares,
        own_policy=policy is not None,
        galleries=galleries,
        groupings=groupings(run.record, MOST_GROUPS),
        ranking=run.ranking and ranking_table(run.ranking),
        histogram=charts.histogram(run),
        chances=charts.chances(run),
        defects=charts.defects(run),
        unchecked=charts.unchecked_text(run),
        claims=charts.commonest_claims(run),
        causes=charts.unscored_causes(run),
        map=layout,
        shown=Counter(row["status"] for row in browsed),
        has_pictures=bool(thumbnails),
        data={
            "run": run.record.created,
            "rows": browsed,
            "drawn": {
                "claim": rows.drawn_claims(shares.offered.get("claim", [])),
                "sample": shares.offered.get("sample", []),
                "fewest": shares.fewest,
            },
            "review": decided and {**decided.model_dump(), "option": commands.review},
            "points": points,
            "pictures": album.take_rest(item["key"] for item in browsed + points),
        },
        **context,
    )


def dataset_name(run: Run) -> str:
    names = [PurePath(without_secrets(source)).name for source in run.record.dataset.data]
    if len(names) > 2:
        return f"{names[0]} and {len(names) - 1:,} more"
    return " and ".join(names) or run.path.resolve().name


def _notes(run: Run) -> list[str]:
    notes = [note.text for note in run.record.notes]
    hosts = run.record.image_hosts
    untold = [host for host in hosts if not any(host in note for note in notes)]
    return notes + [f"Images left the machine: they were sent to {host}." for host in untold]


def _date(created: str) -> str:
    try:
        return f"{datetime.fromisoformat(created):%Y-%m-%d %H:%M %Z}".strip()
    except ValueError:
        return created
