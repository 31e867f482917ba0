"""Retrieving, judging the results, and reading published labels."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from capcheck.benchmarks.retrieval import judging, rankings, search
from capcheck.benchmarks.retrieval.labels import read_labels
from capcheck.benchmarks.retrieval.pool import Pool, is_svo, photos_by_id, pool_of, read_svo
from capcheck.benchmarks.retrieval.rankings import CORRECT, DIRECTIONS, I2T, STRICT, Ranking
from capcheck.benchmarks.runner import asking, figures
from capcheck.benchmarks.runner.asking import Models, Record
from capcheck.benchmarks.runner.figures import Figure
from capcheck.benchmarks.runner.results import (
    FAILURES_PICTURED,
    Results,
    Section,
    loaded,
    worst_failures,
)
from capcheck.benchmarks.runner.rows import choose
from capcheck.core.errors import CapcheckError
from capcheck.core.text import digest
from capcheck.core.types import Picture
from capcheck.datasets import ReadOptions, open_dataset
from capcheck.reports.tables import Failure

RESULTS_PICTURED = 3
STRICT_NOTE = "Only annotated results count, though others may be right too."
SEMANTIC_NOTE = (
    "capcheck's own measure: the cosine between a caption and the nearest caption of the image "
    "paired with it, in the text vectors of {}. Chance is measured on random results."
)
PROBES_NOTE = (
    "Pairwise: the right image scores above a wrong one. Matching: yes to the right image and no "
    "to the wrong one. A judge near chance here gives labels that mean little."
)


@dataclass(frozen=True, kw_only=True)
class Protocol:
    top_k: int
    judged: int
    limit: int | None
    seed: int


def run_retrieval(
    data: Sequence[str], options: ReadOptions, models: Models, protocol: Protocol
) -> Results:
    with ExitStack() as stack:
        if is_svo(data):
            pool = read_svo(Path(data[0]), Path(options.images) if options.images else None)
        else:
            pool = pool_of(stack.enter_context(open_dataset(list(data), options)), protocol.seed)
        _check_size(pool)
        models.prepare()
        embedded = [search.embed(encoder, pool) for encoder in models.encoders]
        _check_size(pool)
        sections, found = _retrieve(pool, embedded, protocol)
        judged = _judge(found, models, pool.pictures, protocol.judged)
        probed = _probe(pool, embedded, models, protocol)
        sizes = {"images": len(pool.pictures), "captions": len({text for _, text in pool.pairs})}
        failures = (
            _failures(found, pool.pictures) + worst_failures(probed)[: FAILURES_PICTURED // 2]
        )
    return Results(
        benchmark="retrieval",
        title="Retrieval",
        models=models,
        settings={"data": data, **vars(protocol), **sizes},
        notes=[
            "The pool has {images:,} images and {captions:,} captions.".format(**sizes),
            *pool.notes,
        ],
        sections=[*sections, _probe_section(probed), *_label_sections(judged)],
        records=[*map(vars, found), *(record.stored() for record in probed)],
        failures=failures,
    )


def run_labels(
    files: Sequence[Path], images: Path | None, models: Models, protocol: Protocol
) -> Results:
    """With the images at hand, the judges label the same results, as further sources."""
    if models.judges and not images:
        raise CapcheckError("A judge needs the images. Give their folder with --images.")
    shuffled = sorted(read_labels(files), key=lambda found: digest(protocol.seed, found.query))
    found = [ranking for part in _parts(shuffled) for ranking in part[: protocol.limit]]
    photos = photos_by_id(images) if images else {}
    names = {image for ranking in found for image, _ in ranking.pairs()}
    pictures = {name: photos[name].picture for name in names & photos.keys()}
    models.prepare()
    _judge(found, models, pictures, protocol.judged)
    if not rankings.sources(found):
        raise CapcheckError(f"{files[0]} holds no labels. Have a model give them with --judge.")
    return Results(
        benchmark="retrieval",
        title="Retrieval labels",
        models=models,
        settings={
            "labels": files,
            "judged": protocol.judged,
            "limit": protocol.limit,
            "seed": protocol.seed,
        },
        sections=list(_label_sections(found)),
        records=list(map(vars, found)),
        failures=_failures(found, pictures),
    )


def _check_size(pool: Pool) -> None:
    if len(pool.pictures) < 2 or not pool.pairs:
        raise CapcheckError(
            " ".join(["Retrieval needs at least two readable images, with captions.", *pool.notes])
        )


def _retrieve(
    pool: Pool, embedded: Sequence[search.Embedded], protocol: Protocol
) -> tuple[list[Section], list[Ranking]]:
    sections, everything, described = [], [], search.descriptions(pool)
    yardstick = embedded[0]  # one text space for all, so that the encoders' figures compare
    for direction in DIRECTIONS:
        queries = search.Search.of(pool, direction, protocol.limit, protocol.seed)
        strict: list[Figure] = []
        semantic: list[Figure] = []
        for vectors in embedded:
            found = queries.rank(vectors, protocol.top_k)
            strict += search.strict_figures(queries, found)
            semantic += search.semantic_figures(queries, found, described, yardstick.texts)
            everything += found
        sections.append(Section("Strict", strict, STRICT_NOTE, direction))
        sections.append(
            Section("Semantic", semantic, SEMANTIC_NOTE.format(yardstick.model), direction)
        )
    return sections, everything


def _parts(found: Iterable[Ranking]) -> list[list[Ranking]]:
    """The rankings of each model in each direction."""
    parts = defaultdict(list)
    for ranking in found:
        parts[ranking.model, ranking.direction].append(ranking)
    return list(parts.values())


def _judge(
    found: Sequence[Ranking], models: Models, pictures: Mapping[str, Picture], count: int
) -> list[Ranking]:
    chosen = [ranking for part in _parts(found) for ranking in part[:count] if models.judges]
    for judge in models.judges:
        judging.label_results(judge, chosen, pictures)
    return chosen


def _probe(
    pool: Pool, embedded: Sequence[search.Embedded], models: Models, protocol: Protocol
) -> list[Record]:
    probes = choose(pool.probes, protocol.limit, protocol.seed)
    true = [(pool.pictures[image], caption) for image, caption in sorted(pool.pairs)]
    records: list[Record] = []
    for encoder, vectors in zip(models.encoders, embedded, strict=True):
        threshold = asking.caption_threshold(encoder, true, pool.notes)
        records += judging.probe_encoder(vectors, threshold, probes, pool.pictures)
    for judge in models.judges:
        chosen = choose(probes, protocol.judged, protocol.seed)
        records += judging.probe_judge(judge, chosen, pool.pictures)
    return records


def _probe_section(records: Sequence[Record]) -> Section:
    parts = defaultdict(list)
    for record in records:
        names = [record.task]
        if record.task == judging.MATCHING:
            names.append(f"Matching, {'true' if record.truth == 'Yes' else 'false'} pairs")
        if (kind := record.groups["negative"][0]) != "random":
            names.append(f"{record.task}, wrong {kind}")
        for name in names:
            parts[name, record.model].append(record)
    found = [figures.accuracy(name, part) for (name, _), part in parts.items()]
    return Section("Known pairs", sorted(found, key=lambda figure: figure.name), PROBES_NOTE)


def _label_sections(found: Sequence[Ranking]) -> Iterator[Section]:
    for direction in DIRECTIONS:
        parts = [part for part in _parts(found) if part[0].direction == direction]
        sources = [(part, source) for part in parts for source in rankings.sources(part)]
        judged = [figure for entry in sources for figure in rankings.judged_figures(*entry)]
        yield Section("Judged", judged, mode=direction)
        types = [figure for entry in sources for figure in rankings.error_figures(*entry)]
        yield Section("Types of error", types, "As shares of all labelled results.", direction)
        kappas = [figure for part in parts for figure in rankings.agreement_figures(part)]
        yield Section("Agreement", kappas, "Cohen's kappa.", direction)


def _failures(found: Sequence[Ranking], pictures: Mapping[str, Picture]) -> list[Failure]:
    """Queries whose first result no source accepts: the judged ones, then the worst ranked."""

    def verdicts(ranking: Ranking) -> dict[str, str]:
        return {source: labels[0] for source, labels in ranking.labels.items() if labels[0]}

    wrong = [r for r in found if verdicts(r) and CORRECT not in verdicts(r).values()]
    wrong.sort(key=lambda r: (verdicts(r).keys() == {STRICT}, -(r.first_annotated or 0)))
    failures = []
    for ranking in wrong[: FAILURES_PICTURED // 2]:
        pairs = ranking.pairs()[: 1 if ranking.direction == I2T else RESULTS_PICTURED]
        lines = [("Model", ranking.model), ("Caption", pairs[0][1]), *verdicts(ranking).items()]
        if ranking.first_annotated:
            lines.append(("First annotated", f"rank {ranking.first_annotated:,}"))
        images = loaded(pictures[image] for image, _ in pairs if image in pictures)
        failures.append(Failure(f"First result wrong, {ranking.direction}", images, lines))
    return failures
