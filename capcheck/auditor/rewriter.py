"""A chat model that rewrites captions, and the run's own encoder to check what it wrote."""

from collections.abc import Iterator, Sequence

from capcheck.auditor.pair_audit import PairAudit
from capcheck.auditor.settings import Settings
from capcheck.core.errors import CapcheckError
from capcheck.core.types import Sample
from capcheck.models import load
from capcheck.models.chat import Reply, Request
from capcheck.models.endpoint import is_hosted
from capcheck.models.hosted import Hosted
from capcheck.models.prompts import render_prompt
from capcheck.runs.record import RunRecord
from capcheck.runs.result import Result

# A rewrite is no longer than its caption, and English takes over three characters a token.
CHARACTERS_PER_TOKEN, SPARE_TOKENS = 3, 16


class ChatRewriter:
    """The model is shown no image, so it has nothing new to say, and no image leaves."""

    def __init__(self, spec: str, record: RunRecord, hosted: Hosted) -> None:
        if record.settings.get("detector") != "encoder" or "encoder" not in record.models:
            raise CapcheckError(
                "--rewrite checks its captions with the encoder, and this run used another "
                "detector. Audit with the default one, or use --repair."
            )
        if "extractor" in record.models:
            raise CapcheckError(
                "--rewrite checks its captions with the word lists, which miss claims that this "
                "run's --extractor found. Use --repair."
            )
        settings = Settings(
            encoder=record.models["encoder"].spec,
            judge=None,
            profile=record.settings.get("profile"),
            ignore=tuple(record.settings.get("ignore", ())),
        )
        self._audit = PairAudit(settings, calibration=record.calibration)
        self._model = load.load_chat(spec, self._audit.cache, hosted)
        self._model.prepare()
        self.info = self._model.info
        # A local model gives back no reply until it has them all, and each one takes it long.
        self._batch_size = self._model.batch_size if is_hosted(spec) else 1

    def write(self, drafts: Sequence[tuple[str, Sequence[str]]]) -> Iterator[Reply]:
        requests = [
            Request(
                render_prompt(__package__, "rewrite.txt", caption=caption, claims=false),
                max_tokens=len(caption) // CHARACTERS_PER_TOKEN + SPARE_TOKENS,
            )
            for caption, false in drafts
        ]
        for start in range(0, len(requests), size := self._batch_size):
            yield from self._model.complete(requests[start : start + size])

    def check(self, samples: Sequence[Sample]) -> Iterator[Result]:
        for batch in self._audit.scanner.batches(samples):
            yield from self._audit(batch)
