"""Loading a chat model's processor for still images alone.

A family that also takes video loads a video processor, and those all need torchvision. Without
one, they run on a plain install.
"""

from typing import Any

from transformers import PROCESSOR_MAPPING, AutoConfig, AutoProcessor, Idefics3Processor

VIDEO = "video_processor"


def load_processor(name: str) -> Any:
    config = AutoConfig.from_pretrained(name)
    if config.model_type == "smolvlm":
        # Its own processor is this one with video added, and that needs yet another library.
        return Idefics3Processor.from_pretrained(name)
    usual = PROCESSOR_MAPPING.get(type(config), None)
    if usual is None or VIDEO not in usual.get_attributes():
        return AutoProcessor.from_pretrained(name)

    class ForImages(usual):  # type: ignore[misc, valid-type]
        def check_argument_for_proper_class(self, name: str, argument: Any) -> Any:
            if name == VIDEO:
                return type(argument)
            return super().check_argument_for_proper_class(name, argument)

    return ForImages.from_pretrained(name, video_processor=False)  # None would load the usual one
