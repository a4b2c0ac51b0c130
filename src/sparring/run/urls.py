"""Keeps what may be a secret in a URL out of configs, logs and messages."""

import re

# A password, or a token in a web URL. A lone user name is none (abfs://container@account), and nor is a port.
_LOGIN = re.compile(r"(?<=://)[^/\s:]*:(?!\d+/)\S*@|(?:(?<=http://)|(?<=https://))[^/\s]*@")
_QUERY = re.compile(r"(://\S*?)\?\S*")


def without_secrets(text: str) -> str:
    return _QUERY.sub(r"\1", _LOGIN.sub("", text))


def holds_secret(url: str) -> bool:
    return without_secrets(url) != url
