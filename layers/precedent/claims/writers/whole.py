"""Output that is written whole or not at all."""

import errno
import glob
import os
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import IO

from precedent.claims.problems import PrecedentError

STANDARD_OUTPUT = ("-", "/dev/stdout", "/dev/fd/1")
_IN_USE = "in-use"
FULL_DISK = "the disk is full. Free some space and run the command again"


@contextmanager
def whole_or_nothing(path: str | Path) -> Iterator[IO[bytes]]:
    """A binary file, readable by its owner alone, that takes the place of `path` only if the block succeeds."""
    path = Path(path)
    if path.is_dir():
        raise PrecedentError(f"{path} is a folder: give the name of a file to write.")
    if str(path) in STANDARD_OUTPUT or (path.exists() and not path.is_file()):
        # A pipe or a device cannot be replaced, so it is given the bytes once they are all there.
        with tempfile.TemporaryFile() as spool:
            yield spool
            spool.seek(0)
            with nullcontext(sys.stdout.buffer) if str(path) in STANDARD_OUTPUT else path.open("wb") as device:
                shutil.copyfileobj(spool, device)
                device.flush()
        return
    target = path.resolve()  # a link stays a link
    prefix = f".{target.name[:100]}."
    for left in target.parent.glob(f"{glob.escape(prefix)}????????.part"):
        with suppress(OSError), left.open("r+b") as file:  # nobody holds the draft of a command that was killed
            _lock(file, wait=False)
            if os.fstat(file.fileno()).st_size:  # an empty one may be about to be locked
                left.unlink()
    try:
        handle, draft = tempfile.mkstemp(dir=target.parent, prefix=prefix, suffix=".part")
    except FileNotFoundError:
        raise PrecedentError(f"Cannot write {path}: the folder {path.parent} does not exist.") from None
    except OSError as error:
        raise PrecedentError(f"Cannot write {path}: {error.strerror}.") from None
    try:
        with naming_a_full_disk(path), open(handle, "wb") as file:
            _lock(file, wait=True)
            yield file
            file.flush()
            os.fsync(file.fileno())
            if sys.platform == "win32":  # which cannot rename an open file
                file.close()
            os.replace(draft, target)
            sync_folder(target.parent)
    finally:
        Path(draft).unlink(missing_ok=True)


@contextmanager
def spool_beside(path: Path) -> Iterator[Path | None]:
    """A private folder for the parts of a file that is being written, or None beside a pipe or a device.

    If the command is killed, they are left where the file was to go, and the next write of that file removes them.
    """
    if path.exists() and not path.is_file():
        yield None
        return
    target = path.resolve()
    prefix = f".{target.name[:100]}."
    for left in target.parent.glob(f"{glob.escape(prefix)}????????.parts"):
        with suppress(OSError):
            with (left / _IN_USE).open("r+b") as mark:
                _lock(mark, wait=False)
                if not mark.read():  # it may be about to be locked
                    continue
            (left / _IN_USE).unlink()
            shutil.rmtree(left)
    with (
        tempfile.TemporaryDirectory(".parts", prefix, target.parent) as folder,
        Path(folder, _IN_USE).open("wb", buffering=0) as mark,
    ):
        _lock(mark, wait=True)
        mark.write(b"1")
        yield Path(folder)


def _lock(file: IO[bytes], *, wait: bool) -> None:
    """Windows needs none, since it will not remove an open file."""
    if sys.platform != "win32":
        import fcntl

        fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))


@contextmanager
def naming_a_full_disk(path: object) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise PrecedentError(f"Cannot write {path}: {FULL_DISK}.") from error


def sync_folder(folder: Path) -> None:
    """So that a new name in it outlasts a power cut. A folder that can be written but not read is left to chance."""
    with suppress(PermissionError):
        handle = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(handle)
        finally:
            os.close(handle)


def refuse_to_overwrite(out: Path, sources: Iterable[str | Path]) -> None:
    """`sources` are the files and folders that are being read."""
    if out.exists() and any(out.resolve().is_relative_to(Path(source).resolve()) for source in sources):
        raise PrecedentError(f"{out} is among the files to read, and would be overwritten. Write somewhere else.")
