"""Where a release file goes. It is written as a draft, and its claims count as sent once it has its real name."""

import os
import secrets
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import IO, Protocol

from filelock import FileLock

from precedent.claims.claim import Claim
from precedent.claims.writers.whole import naming_a_full_disk, sync_folder
from precedent.stores.decisions import Decided
from precedent.stores.interface import Stores


@dataclass
class Split:
    decided: list[Decided] = field(default_factory=list)
    sent: list[Claim] = field(default_factory=list)  # all of the release file's, under its control numbers
    released: int = 0  # of the claims given
    cleared: int = 0  # held earlier, and released now
    held: int = 0
    already_sent: int = 0  # of those held

    def summary(self, release: object, hold: object) -> str:
        cleared = f", {self.cleared:,} of them cleared since the last release" if self.cleared else ""
        again = f", {self.already_sent:,} of them because they were sent before" if self.already_sent else ""
        held = f" Held {self.held:,} in {hold}{again}." if hold else ""
        return f"Released {self.released + self.cleared:,} in {release}{cleared}.{held}"


class Outbox(Protocol):
    def one_at_a_time(self) -> AbstractContextManager[object]: ...

    def drafting(self) -> AbstractContextManager[tuple[str, IO[bytes]]]:
        """The draft's name, and its file."""

    def publish(self, draft: str, split: Split) -> None: ...

    def is_unsent(self, draft: str) -> bool:
        """Of any earlier draft, even one whose process was killed."""

    def discard(self, draft: str) -> None: ...


@dataclass
class FolderOutbox:
    """A draft with claims in it outlasts a failure, to show that they were not sent."""

    stores: Stores
    release: Path

    def one_at_a_time(self) -> AbstractContextManager[object]:
        """In a home, a release does not wait for learning or training."""
        if self.stores.database:
            return FileLock(self.stores.database.home / "release.lock", mode=0o600)
        return self.stores.models.artifacts.writing()

    @contextmanager
    def drafting(self) -> Iterator[tuple[str, IO[bytes]]]:
        draft = self.release.with_name(f".{self.release.name[:100]}.{secrets.token_hex(4)}.draft").absolute()
        with naming_a_full_disk(self.release), open(draft, "xb", opener=partial(os.open, mode=0o600)) as file:
            yield str(draft), file

    def publish(self, draft: str, split: Split) -> None:
        os.replace(draft, self.release)
        sync_folder(self.release.parent)
        for left in self.release.parent.iterdir():
            if left.name.startswith(f".{self.release.name[:100]}.") and left.suffix == ".draft":
                left.unlink()

    def is_unsent(self, draft: str) -> bool:
        return Path(draft).exists()

    def discard(self, draft: str) -> None:
        Path(draft).unlink()
