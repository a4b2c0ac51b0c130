"""Who may use a page. Any site that the user has open can make the browser call a local server."""

import ipaddress
import socket
from urllib.parse import urlsplit

from aiohttp import web

from sparring.web.server import Handler
from sparring.web.tokens import is_loopback, is_same_token, new_token

_SECURITY_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self' data: blob:; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    "Cache-Control": "no-store",
    "Server": "sparring",
}


class AccessControl:
    """Refuses other sites and unknown host names. Beyond loopback it also asks for a token.

    The printed address carries the token, and a cookie keeps it from then on.
    """

    def __init__(self, host: str, listener: socket.socket) -> None:
        self._host_names = {"localhost", host.lower()} - {""}
        if host in ("", "0.0.0.0", "::"):
            self._host_names |= {socket.gethostname().lower(), f"{socket.gethostname().lower()}.local"}
        address, port = listener.getsockname()[:2]
        self.token = None if is_loopback(address) else new_token()
        self._cookie_prefix = f"sparring-{port}="  # a browser has one set of cookies for all the ports of a host

    @web.middleware
    async def check(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        if not self._is_own_host(request.headers.get("Host", "")):
            raise web.HTTPForbidden(text="this server does not answer to that name; use localhost or its IP address")
        if _is_from_other_site(request):
            raise web.HTTPForbidden(text="requests from other sites are refused")
        if self.token and not any(is_same_token(sent, self.token) for sent in self._tokens_in(request)):
            text = "the token is missing or wrong; open the whole address that the command printed, with its ?token="
            raise web.HTTPUnauthorized(text=text)
        return await handler(request)

    async def add_headers(self, request: web.Request, response: web.StreamResponse) -> None:
        response.headers.update(_SECURITY_HEADERS)
        # A browser sends Sec-Fetch-Site only to loopback or over TLS. Elsewhere it reports this policy as an error.
        if "Sec-Fetch-Site" in request.headers:
            response.headers["Cross-Origin-Opener-Policy"] = "same-origin"
        if self.token and response.status == 200 and "token" in request.query:
            # With SameSite=Strict, a page that was opened from a link on another site could not be reloaded.
            response.headers["Set-Cookie"] = f"{self._cookie_prefix}{self.token}; Path=/; HttpOnly; SameSite=Lax"

    def _is_own_host(self, host: str) -> bool:
        """Another site's name can be made to resolve to this machine (DNS rebinding), but an IP address cannot.

        The port is not compared, because a tunnel changes it.
        """
        try:
            name = urlsplit(f"//{host}").hostname or ""
            return "@" not in host and (name in self._host_names or ipaddress.ip_address(name) is not None)
        except ValueError:
            return False

    def _tokens_in(self, request: web.Request) -> list[str]:
        # In older aiohttp, `request.cookies` is empty if another program on the host has set a malformed cookie.
        cookies = request.headers.get("Cookie", "").split(";")
        return [request.query.get("token", ""), *(one.strip().removeprefix(self._cookie_prefix) for one in cookies)]


def _is_from_other_site(request: web.Request) -> bool:
    """A link on another site may open the front page. Another port of this machine counts as another site."""
    headers, host = request.headers, request.headers["Host"]
    is_link = (request.method, request.path) == ("GET", "/") and headers.get("Sec-Fetch-Dest") == "document"
    is_foreign = headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin") and not is_link
    return is_foreign or headers.get("Origin") not in (None, f"http://{host}", f"https://{host}")
