"""The token of a page that other machines can reach. The printed address has it, and a cookie keeps it from then on."""

from collections.abc import Mapping
from email.message import Message
from http import HTTPStatus

from sparring.web.messages import Refusal
from sparring.web.tokens import is_same_token, new_token


class Login:
    def __init__(self, port: int) -> None:
        self.token = new_token()
        self._prefix = f"sparring-{port}="  # a browser has one set of cookies for all the ports of a host
        # Not Strict, under which a page that was opened from a link elsewhere could not be reloaded.
        self.cookie = f"{self._prefix}{self.token}; Path=/; HttpOnly; SameSite=Lax"

    def require(self, query: Mapping[str, str], headers: Message) -> None:
        # Not `http.cookies`, which drops them all if another program's is not to its liking.
        cookies = [cookie.strip().removeprefix(self._prefix) for cookie in headers.get("Cookie", "").split(";")]
        if not any(is_same_token(shown, self.token) for shown in (query.get("token", ""), *cookies)):
            reason = "the token is missing or wrong; open the whole address that the command printed, with its ?token="
            raise Refusal(HTTPStatus.UNAUTHORIZED, reason)
