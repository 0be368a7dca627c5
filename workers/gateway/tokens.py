"""Who is calling: the shop with its key, or a visitor with a signed token for one session."""

from functools import lru_cache
from hashlib import scrypt
from hmac import compare_digest
from time import time
from typing import NamedTuple

import jwt

from schemas.api import SessionToken
from schemas.visitors import new_session_id
from workers.gateway.refusal import Refusal

RENEWABLE_SECONDS = 24 * 3600
"""A stolen token cannot be kept alive for longer than this."""


class Visitor(NamedTuple):
    session_id: str
    user_id: str | None
    since: int
    """When the first token of this line of renewals was issued."""
    expires: int = 0


class Tokens:
    """Gateways that share a key and a prefix accept each other's tokens."""

    def __init__(self, api_key: str, prefix: str, seconds: int) -> None:
        self._key = api_key.encode()
        # Anyone can get a token and test guesses of the key against it, so make each guess costly.
        self._secret = scrypt(self._key, salt=f"firstview token 1 {prefix}".encode(), n=2**14, r=8, p=1)
        self._seconds = seconds
        self._decode = lru_cache(maxsize=1 << 14)(self._verify)

    def is_key(self, bearer: str) -> bool:
        return compare_digest(bearer.encode(errors="surrogateescape"), self._key)

    def new_session_id(self, address: str | None) -> str:
        return new_session_id(self._secret.hex(), address, time())

    def issue(self, session_id: str, user_id: str | None = None, since: int | None = None) -> SessionToken:
        now = time()
        if since and now - since > RENEWABLE_SECONDS:
            raise Refusal(401, "This token has been renewed for a day. Start a new session.")
        claims = {"sub": session_id, "since": since or int(now), "exp": int(now) + 1 + self._seconds}
        token = jwt.encode({**claims, "user": user_id} if user_id else claims, self._secret, "HS256")
        return SessionToken(session_id, token, self._seconds, int(now * 1000))

    def visitor(self, token: str) -> Visitor:
        visitor = self._decode(token)
        if visitor.expires <= time():
            raise Refusal(401, "The token has expired.")
        return visitor

    def _verify(self, token: str) -> Visitor:
        try:
            claims = jwt.decode(token, self._secret, ["HS256"], options={"verify_exp": False})
        except (jwt.InvalidTokenError, UnicodeError):
            raise Refusal(401, "That is neither the API key nor a valid token.") from None
        return Visitor(claims["sub"], claims.get("user"), claims["since"], claims["exp"])
