"""The default models. Both are local, so nothing leaves the machine."""

DEFAULT_ENCODER = "hf:google/siglip2-base-patch16-224"
DEFAULT_JUDGE = "hf:HuggingFaceTB/SmolVLM-500M-Instruct"
