"""What an audit would ask of its chat models, worked out without a request or a key."""

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from capcheck.auditor.evidence.calibration import PAID_SHUFFLED_PAIRS
from capcheck.auditor.patterns.explain import SUMMARIZED
from capcheck.auditor.settings import Settings
from capcheck.claims.extraction import RuleExtractor, read_captions
from capcheck.core.errors import BadImage
from capcheck.core.findings import Pattern
from capcheck.core.progress import track
from capcheck.core.types import Sample
from capcheck.datasets import Dataset
from capcheck.datasets.images import picture_of
from capcheck.detectors import judge_detector
from capcheck.detectors.judge import CHOICES
from capcheck.detectors.protocols import Item
from capcheck.extractors.chat import passages
from capcheck.models.budget import Tokens
from capcheck.models.chat import Request
from capcheck.models.endpoint import is_hosted, parse_endpoint
from capcheck.models.tokens import Size, image_tokens, text_tokens
from capcheck.summarizers.language_model import EXAMPLES, is_worth_trying, summary_request
from capcheck.summarizers.protocols import Evidence, Example

MEASURED_ROWS = 100  # enough for means within about a tenth
CHOICE_TOKENS = 2
USED_SHARE_OF_CAP = 0.4  # a cap on output leaves room for reasons that most claims do not need
_QUESTION = "Is there a dining table in the image? Answer yes or no."


@dataclass(frozen=True)
class Use:
    """One role's use of a model. Tokens are counted for hosted models only."""

    role: str
    spec: str
    requests: int
    tokens: Tokens | None = None
    cost: float | None = None
    sends_to: str | None = None

    def describe(self) -> str:
        parts = [f"{self.requests:,} requests"]
        if self.tokens:
            parts.append(f"{self.tokens.input:,} input and {self.tokens.output:,} output tokens")
        if self.cost is not None:
            parts.append(f"cost {_money(self.cost)}")
        sent = "captions" if self.role == "extractor" else "images"
        parts.append(f"{sent} go to {self.sends_to}" if self.sends_to else "on this machine")
        return f"{self.role} {self.spec}: {', '.join(parts)}"


@dataclass(frozen=True)
class Forecast:
    rows: int
    uses: list[Use]
    notes: list[str]

    @property
    def cost(self) -> float | None:
        """None unless every hosted model has a price."""
        costs = [use.cost for use in self.uses if use.tokens]
        return None if None in costs else sum(cost or 0.0 for cost in costs)

    def describe(self) -> str:
        total = "unknown without --price" if self.cost is None else _money(self.cost)
        lines = [f"Estimate for {self.rows:,} rows. Nothing was sent to any model."]
        lines += [f"  {use.describe()}" for use in self.uses]
        return "\n".join([*lines, f"Total cost: {total}", *self.notes])


@dataclass(frozen=True)
class _Survey:
    rows: int
    usable_rows: int
    items: list[Item]
    sizes: list[Size]


def estimate_cost(dataset: Dataset, settings: Settings) -> Forecast:
    """As if the cache were empty and the judge's whole budget were spent."""
    survey = _survey(dataset, settings)
    judge = _spec(settings.judge, off="none")
    summarizer = judge if settings.summarizer is None else _spec(settings.summarizer, "template")
    if not survey.items:
        return Forecast(survey.rows, [], ["None of the rows that were tried can be scored."])
    uses: list[Use] = []
    notes: list[str] = []
    if settings.extractor is not None:
        uses += _extractor_use(settings.extractor, survey, settings, notes)
    if judge and settings.detector == "judge":
        uses.append(_detector_use(judge, survey, settings, notes))
    if judge:
        questions = settings.most_questions
        if settings.row_budget == "all":
            claims = fmean(len(judge_detector.distinct_claims(item)) for item in survey.items)
            questions = settings.judge_budget + round(claims * survey.usable_rows)
        question = Request(_QUESTION, (survey.items[0].picture,), CHOICES)
        uses.append(_use("judge", judge, questions, [question], survey, settings))
        notes.append("The judge's figure is its budget. A small or clean dataset needs less.")
    if summarizer and is_worth_trying(summarizer):
        summary = _summary(survey.items[0])
        uses.append(_use("summarizer", summarizer, SUMMARIZED, [summary], survey, settings))
        notes.append(f"The summarizer's figure is for its limit of {SUMMARIZED} patterns.")
    if any(use.tokens for use in uses):
        notes.append("Cached answers are free. Thinking and retries cost more: see --max-cost.")
    return Forecast(survey.rows, uses, notes)


def _survey(dataset: Dataset, settings: Settings) -> _Survey:
    """Count the rows, and measure a random few, since a dataset's first rows may be unusual."""
    chance = random.Random(settings.seed)
    chosen: list[Sample] = []
    rows = 0
    with track("Counting rows", dataset.size_hint) as advance:
        for rows, sample in enumerate(dataset.samples(), 1):
            if rows <= MEASURED_ROWS:
                chosen.append(sample)
            elif (place := chance.randrange(rows)) < MEASURED_ROWS:
                chosen[place] = sample
            advance(1)
    items, sizes = [], []
    for sample in chosen:
        (reading,) = read_captions([sample.caption or ""], RuleExtractor(settings.ignore))
        if sample.problem or not reading.parsed.sentences:
            continue
        try:
            picture = picture_of(dataset.read_image(sample.image))
            sizes.append(picture.load().size)
        except BadImage:
            continue
        items.append(Item(picture, reading.text, reading.parsed))
    return _Survey(rows, round(rows * len(items) / max(len(chosen), 1)), items, sizes)


def _extractor_use(spec: str, survey: _Survey, settings: Settings, notes: list[str]) -> list[Use]:
    requests = [one.request for item in survey.items for one in passages(item.caption, item.parsed)]
    count = round(survey.rows * len(requests) / len(survey.items))
    notes.append("The other figures count the word lists' claims. The extractor may find more.")
    return [_use("extractor", spec, count, requests, survey, settings)] if requests else []


def _detector_use(spec: str, survey: _Survey, settings: Settings, notes: list[str]) -> Use:
    pairs = survey.usable_rows + min(survey.usable_rows, PAID_SHUFFLED_PAIRS)
    questions = fmean(1 + len(judge_detector.distinct_claims(item)) for item in survey.items)
    if settings.trusted:
        notes.append("The detector also reads the --trusted pairs, which are not counted here.")
    if not is_hosted(spec):
        return Use("detector", spec, round(pairs * questions))
    if parse_endpoint(spec).compatible:
        notes.append(
            f"If the detector cannot write JSON, it takes {round(pairs * questions):,} requests."
        )
    requests = [judge_detector.structured_request(item) for item in survey.items]
    return _use("detector", spec, pairs, requests, survey, settings)


def _use(
    role: str,
    spec: str,
    count: int,
    typical: Sequence[Request],
    survey: _Survey,
    settings: Settings,
) -> Use:
    if not is_hosted(spec):
        return Use(role, spec, count)
    endpoint = parse_endpoint(spec)
    image = fmean(image_tokens(size, endpoint.vendor) for size in survey.sizes)
    sent = fmean(text_tokens(request) + image * len(request.pictures) for request in typical)
    received = fmean(
        CHOICE_TOKENS if request.choices else USED_SHARE_OF_CAP * request.max_tokens
        for request in typical
    )
    tokens = Tokens(math.ceil(count * sent), math.ceil(count * received))
    price = settings.hosted.price(endpoint.model)
    # Summaries are asked for one at a time, and compatible servers seldom have a batch API.
    batch = settings.hosted.batch and role != "summarizer" and not endpoint.compatible
    cost = price.of(tokens, batch) if price else None
    return Use(role, endpoint.spec, count, tokens, cost, endpoint.sends_to)


def _summary(item: Item) -> Request:
    start, end = item.parsed.sentences[0]
    example = Example(item.picture, item.caption[start:end])
    pattern = Pattern(id="", claim="bottle", trigger="kitchen", status="confirmed", rows=0)
    examples = [example] * EXAMPLES
    return summary_request(Evidence(pattern, examples, examples, [item.picture] * EXAMPLES))


def _spec(model: object, off: str) -> str | None:
    return model if isinstance(model, str) and model != off else None


def _money(amount: float) -> str:
    return f"{amount:,.2f}" if amount >= 0.1 or not amount else f"{amount:.4f}"
