"""From settings to the objects that do an audit's work."""

from dataclasses import dataclass, replace
from functools import cache as memoize

from capcheck.auditor.scan.scanner import Scanner
from capcheck.auditor.settings import Settings
from capcheck.claims.extraction import RuleExtractor
from capcheck.core.errors import CapcheckError
from capcheck.core.types import ModelInfo
from capcheck.detectors.adapters import DetectorSource, JudgeSource, info_of
from capcheck.detectors.judge import ChatJudge
from capcheck.detectors.protocols import Detector, Judge
from capcheck.detectors.registry import DETECTORS, SECOND_LOOKS
from capcheck.detectors.source import Source, Toolkit
from capcheck.extractors.chat import ChatExtractor
from capcheck.models import encoder as encoders
from capcheck.models import load
from capcheck.models.cache import Cache
from capcheck.models.chat import ChatModel
from capcheck.profiles.profile import Profile, default_profile, read_profile
from capcheck.profiles.sight import Sight
from capcheck.profiles.unfitted import unfitted_profile
from capcheck.summarizers.language_model import ChatSummarizer, is_worth_trying
from capcheck.summarizers.protocols import Summarizer


@dataclass(frozen=True)
class Models:
    profile: Profile
    encoder: encoders.Encoder
    detector: Source
    second_looks: list[Source]
    judge: JudgeSource | None = None
    summarizer: Summarizer | None = None
    extractor: ChatModel | None = None

    @classmethod
    def of(
        cls, tools: Toolkit, detector: str | Detector, summarizer: Summarizer | None = None
    ) -> "Models":
        source = (
            DETECTORS[detector](tools) if isinstance(detector, str) else DetectorSource(detector)
        )
        judge = None if tools.judge is None else JudgeSource(tools.judge, tools.profile)
        looks = sorted((make(tools) for make in SECOND_LOOKS), key=lambda one: one.cost)
        return cls(tools.profile, tools.encoder, source, looks, judge, summarizer)

    def under(self, profile: Profile, settings: Settings) -> "Models":
        """The same models, read by another profile."""
        tools = Toolkit(profile, self.encoder, self.judge.judge if self.judge else None)
        models = Models.of(tools, settings.detector, self.summarizer)
        return replace(models, extractor=self.extractor)

    def scanner(self, settings: Settings) -> Scanner:
        if self.extractor:
            extractor = ChatExtractor(self.extractor, settings.ignore)
            return Scanner(self.detector, self.encoder, extractor)
        return Scanner(self.detector, self.encoder, RuleExtractor(settings.ignore))

    def infos(self) -> dict[str, ModelInfo]:
        """By role. Roles that share a model share its usage figures."""
        names = ("encoder", "detector", "judge", "summarizer", "extractor")
        roles = {role: getattr(self, role) for role in names}
        return {role: info_of(model) for role, model in roles.items() if model is not None}


def load_models(settings: Settings, cache: Cache) -> Models:
    """Check that every model is usable. Weights load later, and only if the cache falls short."""

    @memoize
    def chat(spec: str) -> ChatModel:
        model = load.load_chat(spec, cache, settings.hosted)
        model.prepare()
        return model

    profile = default_profile()
    if settings.profile is not None:
        profile = read_profile(settings.profile, settings.encoder)
    elif settings.encoder != profile.encoder.spec:
        profile = unfitted_profile(settings.encoder)
    judge = None if settings.judge == "none" else settings.judge
    if profile.sight:
        judge = _measured_judge(judge, profile.sight, settings, cache)
    judge_spec = judge if isinstance(judge, str) else None
    summarizer = judge_spec if settings.summarizer is None else settings.summarizer
    if isinstance(summarizer, str):
        wanted = summarizer != "template" and is_worth_trying(summarizer)
        summarizer = ChatSummarizer(chat(summarizer)) if wanted else None
    if isinstance(judge, str):
        judge = ChatJudge(chat(judge))
    extractor = chat(settings.extractor) if settings.extractor is not None else None
    encoder = encoders.load_encoder(settings.encoder, cache)
    encoder.prepare()
    models = Models.of(Toolkit(profile, encoder, judge), settings.detector, summarizer)
    return replace(models, extractor=extractor)


def _measured_judge(
    judge: str | Judge | None, sight: Sight, settings: Settings, cache: Cache
) -> str | Judge | None:
    """None for a judge that could settle nothing here, which is then never loaded."""
    if settings.detector == "judge":
        raise CapcheckError(
            f"{settings.profile} does not measure a judge as the detector. Leave out --detector, "
            "and add --row-budget all to have the judge asked about every open claim."
        )
    if judge is not None and sight.judge is not None:
        model = load.load_chat(judge, cache, settings.hosted) if isinstance(judge, str) else judge
        if (spec := info_of(model).spec) != sight.judge:
            raise CapcheckError(
                f"{settings.profile} measured the judge {sight.judge}, and not {spec}. Give that "
                "as --judge, or --judge none, or measure this one with `capcheck calibrate`."
            )
    return judge if sight.has_use_for_judge() else None
