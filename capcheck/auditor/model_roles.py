"""From settings to the objects that do an audit's work."""

from dataclasses import dataclass
from functools import cache as memoize

from capcheck.auditor.settings import Settings
from capcheck.core.errors import CapcheckError
from capcheck.core.types import ModelInfo
from capcheck.detectors.encoder import EncoderDetector
from capcheck.detectors.judge import ChatJudge
from capcheck.detectors.judge_detector import JudgeDetector
from capcheck.detectors.protocols import Detector, Judge
from capcheck.detectors.reference import ReferenceDetector
from capcheck.models import encoder as encoders
from capcheck.models import load
from capcheck.models.cache import Cache
from capcheck.models.chat import ChatModel
from capcheck.summarizers.language_model import ChatSummarizer
from capcheck.summarizers.protocols import Summarizer


@dataclass(frozen=True)
class Models:
    encoder: encoders.Encoder
    detector: Detector
    judge: Judge | None = None
    summarizer: Summarizer | None = None

    def infos(self) -> dict[str, ModelInfo]:
        """By role. Roles that share a model share its usage figures."""
        return {
            role: getattr(model, "info", None) or ModelInfo(f"python:{type(model).__name__}")
            for role, model in vars(self).items()
            if model is not None
        }


def load_models(settings: Settings, cache: Cache) -> Models:
    """Check that every model is usable. Weights load later, and only if the cache falls short."""

    @memoize
    def chat(spec: str) -> ChatModel:
        model = load.load_chat(spec, cache, settings.hosted)
        model.prepare()
        return model

    judge = None if settings.judge == "none" else settings.judge
    judge_spec = judge if isinstance(judge, str) else None
    if settings.detector == "judge" and judge_spec is None:
        raise CapcheckError("--detector judge needs a judge model. Give one with --judge SPEC.")
    summarizer = judge_spec if settings.summarizer is None else settings.summarizer
    if isinstance(summarizer, str):
        summarizer = None if summarizer == "template" else ChatSummarizer(chat(summarizer))
    if isinstance(judge, str):
        judge = ChatJudge(chat(judge))
    encoder = encoders.load_encoder(settings.encoder, cache)
    encoder.prepare()
    detector = settings.detector
    if detector == "judge" and judge_spec:
        detector = JudgeDetector(chat(judge_spec))
    elif isinstance(detector, str):
        detector = (ReferenceDetector if detector == "reference" else EncoderDetector)(encoder)
    return Models(encoder, detector, judge, summarizer)
