"""A server that other machines can reach asks each caller for a token."""

import hmac
import ipaddress
import secrets
import socket


def is_loopback(host: str) -> bool:
    """Whether only this machine can reach it. False for a name that does not resolve, such as ZeroMQ's `*`."""
    try:
        found = socket.getaddrinfo(host.strip("[]"), None)
    except (OSError, UnicodeError):
        return False
    return all(ipaddress.ip_address(address[0]).is_loopback for *_, address in found)


def new_token() -> str:
    return secrets.token_hex(24)


def is_same_token(sent: str, token: str) -> bool:
    """Compares in constant time."""
    return hmac.compare_digest(*(text.strip().encode(errors="surrogateescape") for text in (sent, token)))
