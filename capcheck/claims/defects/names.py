"""The defects' public names, each with a few words for people."""

NAMES = {
    "refusal": "the captioner refused, or saw no image",
    "error_message": "an error message",
    "placeholder": "a placeholder, such as N/A",
    "file_name": "a file name or a link",
    "repetition_loop": "words that repeat in a loop",
    "cut_off": "text that stops mid-sentence",
    "leaked_reasoning": "the captioner's reasoning",
    "special_tokens": "chat or tokenizer tokens",
    "echoed_prompt": "the prompt, or the roles of a chat",
    "chatter": "a chatty opening or sign-off",
    "wrapper": "JSON, quotes or a label around the caption",
    "language_switch": "a switch of language",
    "bad_encoding": "garbled characters",
    "boilerplate": "one caption on many unrelated images",
}
