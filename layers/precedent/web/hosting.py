"""What differs between one's own server and AWS: who vouches for a caller, and who does the slow work."""

from typing import Protocol

from starlette.requests import HTTPConnection

from precedent.service.auth.callers import Caller
from precedent.service.uploads import Upload


class Hosting(Protocol):
    secure: bool  # served over HTTPS
    upload_origin: str  # where else a page may send a file; "" if nowhere
    upload_bytes: int  # the largest file
    identity_provider: dict[str, str] | None  # its `origin` and our `client`; None if people sign in with a token

    def bearer(self, connection: HTTPConnection) -> Caller | None:
        """Whose token is in the Authorization header."""

    def outcomes_arrived(self) -> None: ...

    def withdrawal_asked(self) -> None: ...

    @property
    def is_training(self) -> bool: ...

    def train(self, caller: Caller) -> None:
        """Nothing more is begun while one is under way."""

    def renew_digest(self) -> bool:
        """Whether that is now under way."""

    def upload_url(self, caller: Caller, upload: Upload) -> str:
        """Where to PUT the file."""
