"""Bundles and snapshots as folders of files in the home. Arrays are mapped from disk, so they open at once.

A folder is written under another name and then renamed. One that it replaces waits aside meanwhile, where readers still
find it. An empty file in `.kept` vouches for each name, so that a lost folder is told from one that never was.
"""

import os
import re
import shutil
from collections.abc import Callable, Collection, Iterable
from contextlib import AbstractContextManager, suppress
from pathlib import Path

from filelock import FileLock

from precedent.claims.problems import Damaged
from precedent.claims.writers.whole import naming_a_full_disk, sync_folder
from precedent.engine.bundle import Parts
from precedent.engine.precedents.indexing import Indexed
from precedent.engine.precedents.search import Index
from precedent.engine.precedents.segments import Segments
from precedent.stores.local.parts import FAULTS, read_parts, sync_all, write_parts

_DRAFT, _GONE, _ASIDE, _KEPT = ".draft", ".gone", ".aside-", ".kept"
_NAME = re.compile(r"\w[\w.-]*")  # not lost+found, nor a copy that someone made


class FolderArtifacts:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        folder.mkdir(mode=0o700, exist_ok=True)
        self._lock = FileLock(folder / ".lock", mode=0o600)

    def writing(self) -> AbstractContextManager[object]:
        return self._lock

    def put(self, name: str, parts: Parts) -> None:
        self.put_all([(name, parts)])

    def put_all(self, artifacts: Iterable[tuple[str, Parts]]) -> None:
        drafts, names = self._folder / _DRAFT, []
        self.tidy()
        try:
            with naming_a_full_disk(self._folder):
                drafts.mkdir(mode=0o700)
                for name, parts in artifacts:
                    write_parts(drafts / name, parts)
                    names.append(name)
                sync_all(drafts.rglob("*"))
                for name in names:
                    if (place := self._folder / name).exists():
                        place.rename(self._folder / f"{_ASIDE}{name}")
                    (drafts / name).rename(place)
                drafts.rmdir()
                sync_folder(self._folder)
                self.vouch(names)
        finally:
            self.tidy()

    def get(self, name: str, *, verify: bool = False) -> Parts:
        """Raises Damaged too. `verify` reads through even a large file that this process has already checked."""
        while True:
            vouched, found = self._is_vouched(name), self._find(name)
            try:
                if not found:
                    raise FileNotFoundError(f"{self._folder / name} is missing. Run `precedent doctor`.")
                parts = read_parts(found[0], verify=verify)
            except FAULTS as error:
                if (vouched, found) != (self._is_vouched(name), self._find(name)):
                    continue  # a writer has just replaced it
                if not (found or vouched):
                    raise
                state = "damaged" if found else "missing"
                raise Damaged(f"{self._folder / name} is {state}. Run `precedent doctor`.") from error
            if found == self._find(name):
                return parts

    def names(self) -> list[str]:
        with os.scandir(self._folder) as entries:
            listed = {entry.name.removeprefix(_ASIDE) for entry in entries if entry.is_dir()}
        return sorted(filter(_NAME.fullmatch, listed))

    def lost(self) -> list[str]:
        """Those that were put, were never removed, and are not there."""
        return sorted({path.name for path in self._folder.glob(f"{_KEPT}/*")}.difference(self.names()))

    def remove(self, name: str) -> None:
        self.tidy()
        if self._is_vouched(name):
            (self._folder / _KEPT / name).unlink()
            sync_folder(self._folder / _KEPT)
        if (self._folder / name).exists():
            (self._folder / name).rename(self._folder / _GONE)
            self.tidy()

    def verified_files(self) -> dict[str, Path]:
        """Every file, by its path within the artifact store. Under the writer's lock."""
        self.tidy()
        for name in (*self.names(), *self.lost()):
            self.get(name, verify=True)
        return {f"{name}/{x.name}": x for name in self.names() for x in sorted((self._folder / name).glob("[!.]*"))}

    def vouch(self, names: Collection[str]) -> None:
        (kept := self._folder / _KEPT).mkdir(mode=0o700, exist_ok=True)
        for name in names:
            (kept / name).touch(mode=0o600)

    def leftovers(self) -> list[Path]:
        """Of a writer that was cut off."""
        return sorted(path for path in self._folder.iterdir() if path.name.startswith((_DRAFT, _GONE, _ASIDE)))

    def tidy(self) -> None:
        """Under the writer's lock."""
        for path in self.leftovers():
            place = self._folder / path.name.removeprefix(_ASIDE)
            if place.exists():
                shutil.rmtree(path)
            else:
                path.rename(place)

    def _is_vouched(self, name: str) -> bool:
        return (self._folder / _KEPT / name).exists()

    def _find(self, name: str) -> tuple[Path, int, int] | None:
        """Its folder, and what tells that from any other that takes its place."""
        for each in (name, f"{_ASIDE}{name}", name):  # the new one may arrive between two looks
            with suppress(FileNotFoundError):
                about = (path := self._folder / each).stat()
                return path, about.st_ino, about.st_mtime_ns
        return None


class EmbeddedIndexes:
    """The embedded index is the stored lines themselves, so there is nothing more to write or to drop."""

    def open(self, name: str, lines: Callable[[], Segments]) -> Index:
        from precedent.stores.local.index import FaissIndex  # only a search needs faiss

        return FaissIndex(lines())

    def rebuild(self, name: str, lines: Segments) -> None:
        pass

    def update(self, name: str, lines: Segments, went: Indexed, came: Indexed) -> None:
        pass

    def append(self, name: str, patients: Collection[int], lines: Indexed) -> None:
        pass

    def names(self, prefix: str) -> list[str]:
        return []

    def differences(self, name: str, lines: Segments) -> int:
        return 0

    def drop(self, name: str) -> None:
        pass
