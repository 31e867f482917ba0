"""Renders a template as one self-contained page, in which users' text stays text."""

import base64
import hashlib
import json
from functools import cache

import jinja2
from markupsafe import Markup

from capcheck.core.text import printable
from capcheck.reports import words


def render(template: str, **context: object) -> str:
    """Fill a template that extends `base.html.j2`.

    Its `script` block holds bare JavaScript. That is the only script that the page may run.
    """
    return _environment().get_template(template).render(**context)


def readable(text: str) -> str:
    """Spell out the characters that would be invisible, or would reorder the text around them."""
    return printable(text.replace("\r\n", "\n"))


def stored_size(value: object) -> int:
    """The bytes that a value takes among the data for a page's script."""
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    # Inside a page, each of these is written as a six-character escape.
    return len(text.encode()) + 5 * sum(map(text.count, "<>&'"))


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("capcheck.reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_finalize,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {
        "ensure_ascii": False,
        "allow_nan": False,
        "separators": (",", ":"),
    }
    environment.filters.update(
        percent=words.percent,
        percent_range=words.percent_range,
        counted=words.count,
        sentence_case=words.sentence_case,
        shorten=words.shorten,
        without_secrets=words.without_secrets,
        claim_name=words.claim_name,
        pattern_name=words.pattern_name,
        pattern_sentence=words.pattern_sentence,
        pattern_home=words.pattern_home,
        pattern_place=words.pattern_place,
        pattern_pool=words.pattern_pool,
        pattern_method=words.pattern_method,
        number="{:,}".format,
        sha256=_sha256,
        backticks=_backticks,
    )
    return environment


def _finalize(value: object) -> object:
    return readable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _sha256(script: str) -> str:
    return base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()


def _backticks(message: str) -> Markup:
    """Messages are written for a terminal, with `commands` between backticks."""
    parts = readable(message).split("`")
    if len(parts) % 2 == 0:
        return Markup.escape(readable(message))
    return Markup().join(
        Markup("<code>{}</code>").format(part) if index % 2 else part
        for index, part in enumerate(parts)
    )
