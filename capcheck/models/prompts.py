"""Prompts from template files, in which users' text stays quoted data."""

import json
from functools import cache
from typing import Any

import jinja2


def render_prompt(package: str, name: str, **context: Any) -> str:
    """Fill in `prompts/NAME` of a package. Pass users' text through the `quoted` filter."""
    return _templates(package).get_template(name).render(context).strip()


def quoted(text: str) -> str:
    """A JSON string, so it cannot close its own quotes. "<" is escaped too, as in "<image>"."""
    return json.dumps(text, ensure_ascii=False).replace("<", "\\u003c")


def object_schema(**properties: Any) -> dict[str, Any]:
    """An object in the strict form that both vendors require."""
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


@cache
def _templates(package: str) -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(package, "prompts"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["quoted"] = quoted
    return templates
