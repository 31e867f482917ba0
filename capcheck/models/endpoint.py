"""What a hosted SPEC names, with its credentials kept apart from everything that is shown."""

import ipaddress
import os
import re
from dataclasses import dataclass, field
from urllib.parse import SplitResult, parse_qsl, unquote, urlsplit

from capcheck.core.errors import CapcheckError

VENDOR_URLS = {"openai": "https://api.openai.com/v1", "anthropic": "https://api.anthropic.com"}
SPEC_FORMS = "hf:MODEL_OR_FOLDER, openai:MODEL, anthropic:MODEL or openai:MODEL@URL"
_BEFORE_URL = re.compile(r"@(?=https?://)", re.IGNORECASE)


@dataclass(frozen=True)
class Endpoint:
    vendor: str
    model: str
    url: str
    """With no user, password or query."""
    compatible: bool
    """Whether it is some other server than the one that the vendor's key is meant for."""
    spec: str
    """The SPEC, fit to be stored and shown."""
    login: tuple[str, str] | None = field(repr=False)
    query: dict[str, str] = field(repr=False)

    @property
    def host(self) -> str:
        return urlsplit(self.url).hostname or ""

    @property
    def on_loopback(self) -> bool:
        try:
            return ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return self.host == "localhost"

    @property
    def sends_to(self) -> str | None:
        return None if self.on_loopback else self.host


def is_hosted(spec: str) -> bool:
    return spec.partition(":")[0] in VENDOR_URLS


def parse_endpoint(spec: str) -> Endpoint:
    # No message here repeats the SPEC, which may hold a password.
    vendor, _, rest = spec.partition(":")
    model, *named = _BEFORE_URL.split(rest.strip(), maxsplit=1)
    if not model or "://" in model or (not named and "@" in model):
        raise CapcheckError(
            f"Write the model as {vendor}:MODEL, or as openai:MODEL@URL with a whole URL, "
            "such as openai:qwen3-vl@http://localhost:8000/v1."
        )
    if named and vendor != "openai":
        raise CapcheckError(
            "Only openai:MODEL takes @URL. For another Anthropic server, set ANTHROPIC_BASE_URL."
        )
    variable = f"{vendor.upper()}_BASE_URL"
    usual = _split(os.environ.get(variable) or VENDOR_URLS[vendor], variable)
    parts = _split(named[0], "The URL after @") if named else usual
    url = _bare(parts) + ("/v1" if named and not parts.path.strip("/") else "")
    return Endpoint(
        vendor=vendor,
        model=model,
        url=url,
        compatible=bool(named) and url != VENDOR_URLS[vendor],
        spec=f"{vendor}:{model}@{url}" if named else f"{vendor}:{model}",
        login=_login(parts),
        query=dict(parse_qsl(parts.query)),
    )


def _split(url: str, name: str) -> SplitResult:
    try:
        parts = urlsplit(url.strip())
        # An @ beyond the host is the end of a password that holds a / or a #.
        whole = "@" not in parts.path + parts.query + parts.fragment and parts.port != 0
        if whole and parts.hostname and parts.scheme in ("http", "https"):
            return parts
    except ValueError:
        pass
    raise CapcheckError(
        f"{name} is not a valid URL. Write it like http://localhost:8000/v1, "
        "and percent-encode any user name and password in it."
    )


def _bare(parts: SplitResult) -> str:
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2].lower()}{parts.path.rstrip('/')}"


def _login(parts: SplitResult) -> tuple[str, str] | None:
    if parts.username or parts.password:
        return unquote(parts.username or ""), unquote(parts.password or "")
    return None
