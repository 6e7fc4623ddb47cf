"""Where a release file goes. It is written as a draft, and its claims count as sent once it has its real name."""

import gzip
import os
import secrets
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import IO, Protocol

from precedent.claims.claim import Claim
from precedent.claims.writers.whole import naming_a_full_disk, sync_folder
from precedent.stores.decisions import Decided
from precedent.stores.interface import Stores

LOCK = "release"
FILES = "release-files"  # a kind of document: the files of releases that were made in the browser, gzipped


@dataclass
class Split:
    decided: list[Decided] = field(default_factory=list)
    released: int = 0  # of the claims given
    cleared: int = 0  # held earlier, and released now
    held: int = 0
    already_sent: int = 0  # of those held
    sent: list[Claim] = field(default_factory=list)  # all of the release file's, under its control numbers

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
        """Of any earlier draft of this kind of outbox, even one whose process was killed."""

    def discard(self, draft: str) -> None: ...


@dataclass
class FolderOutbox:
    """A draft with claims in it outlasts a failure, to show that they were not sent."""

    stores: Stores
    release: Path

    def one_at_a_time(self) -> AbstractContextManager[object]:
        return self.stores.documents.lock(LOCK)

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


@dataclass
class DocumentOutbox:
    """A draft is known by the document that it will be. Until that is stored, its claims were not sent."""

    stores: Stores
    release: Path  # where it is written first. Its name is the document's
    hold: Path  # likewise

    def one_at_a_time(self) -> AbstractContextManager[object]:
        return self.stores.documents.lock(LOCK)

    @contextmanager
    def drafting(self) -> Iterator[tuple[str, IO[bytes]]]:
        with self.release.open("wb") as file:
            yield f"{FILES}:{self.release.name}", file

    def publish(self, draft: str, split: Split) -> None:
        for path in (self.hold, self.release):
            self.stores.documents.put(FILES, path.name, gzip.compress(path.read_bytes(), compresslevel=3))

    def is_unsent(self, draft: str) -> bool:
        return self.stores.documents.get(FILES, draft.removeprefix(f"{FILES}:")) is None

    def discard(self, draft: str) -> None:
        """It was a temporary file."""


def outbox_of(stores: Stores, draft: str, current: Outbox) -> Outbox | None:
    """One that can tell whether this draft was sent. A bucket's draft has to wait for a bucket's outbox."""
    if draft.startswith(f"{FILES}:"):
        return DocumentOutbox(stores, Path(), Path())
    if Path(draft).is_absolute():
        return FolderOutbox(stores, Path(draft))
    return None if isinstance(current, FolderOutbox | DocumentOutbox) else current
