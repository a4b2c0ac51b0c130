"""Keeping other web sites out. Any page that the user has open can make the browser call a local server."""

import ipaddress
from collections.abc import Collection
from email.message import Message
from http import HTTPStatus
from urllib.parse import urlsplit

from sparring.web.messages import Refusal

_PROTECTIVE_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self' data: blob:; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    "Cache-Control": "no-store",
}


def protective_headers(headers: Message) -> dict[str, str]:
    """A browser sends `Sec-Fetch-Site` only to loopback or over TLS, and takes an opener policy from nowhere else."""
    return _PROTECTIVE_HEADERS | ({"Cross-Origin-Opener-Policy": "same-origin"} if "Sec-Fetch-Site" in headers else {})


def require_own_origin(headers: Message, names: Collection[str], *, is_front_page: bool) -> None:
    """`names` are the host names that the server answers to. A link on another site may open only the front page."""
    host = headers.get("Host", "")
    if not _is_ours(host, names):
        raise Refusal(HTTPStatus.FORBIDDEN, "this server does not go by that name; use localhost or its IP address")
    is_link = is_front_page and headers.get("Sec-Fetch-Dest") == "document"
    # Another port of this machine is "same-site", and is refused too.
    is_foreign = headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin") and not is_link
    if is_foreign or headers.get("Origin") not in (None, f"http://{host}", f"https://{host}"):
        raise Refusal(HTTPStatus.FORBIDDEN, "requests from other sites are refused")


def _is_ours(host: str, names: Collection[str]) -> bool:
    """A stranger's name may be made to resolve to this machine (DNS rebinding); a plain address cannot.

    The port is not compared, because a tunnel changes it.
    """
    try:
        name = urlsplit(f"//{host}").hostname or ""
        return "@" not in host and (name in names or ipaddress.ip_address(name) is not None)
    except ValueError:
        return False
