"""The sources that an audit can use. To add one, write its module and list it here."""

from collections.abc import Callable

from capcheck.detectors.encoder import EncoderSource
from capcheck.detectors.judge_detector import judge_source
from capcheck.detectors.lettering import LetteringSource
from capcheck.detectors.probes import ProbeSource
from capcheck.detectors.reference import reference_source
from capcheck.detectors.source import Source, Toolkit
from capcheck.detectors.tiles import TileSource


def _encoder_source(tools: Toolkit) -> Source:
    return ProbeSource(tools) if tools.profile.sight else EncoderSource(tools)


DETECTORS: dict[str, Callable[[Toolkit], Source]] = {
    "encoder": _encoder_source,
    "judge": judge_source,
    "reference": reference_source,
}
"""Any one of these can score every row, as `--detector NAME`."""

SECOND_LOOKS: list[Callable[[Toolkit], Source]] = [TileSource, LetteringSource]
"""These are shown the images that have open claims, the cheapest first and before the judge."""
