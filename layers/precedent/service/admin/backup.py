"""Copy a home to one file."""

import os
import sys
from contextlib import nullcontext, suppress
from pathlib import Path

from precedent.claims.problems import Damaged, PrecedentError
from precedent.claims.writers.whole import STANDARD_OUTPUT, whole_or_nothing
from precedent.service.privacy import tombstones
from precedent.service.privacy.audit import now, record_action
from precedent.stores.interface import Stores
from precedent.stores.local import home as layout
from precedent.stores.local.archive import FORMAT, Head, write_archive
from precedent.stores.local.artifacts import FolderArtifacts
from precedent.stores.local.checkup import structure_of
from precedent.stores.local.tombstones import TombstoneFile

ON_A_STACK = (
    "A stack is not backed up to a file. Its tables have point-in-time recovery: see docs/operations/runbook.md, "
    "under Restoring the tables."
)


def back_up(stores: Stores, path: str | os.PathLike[str], *, who: str = "") -> None:
    """As the home stood at one moment. Claims can be scored meanwhile, and other writers wait."""
    db, artifacts, path = stores.database, stores.models.artifacts, Path(path)
    if not (db and isinstance(artifacts, FolderArtifacts) and isinstance(stores.tombstones, TombstoneFile)):
        raise PrecedentError(ON_A_STACK)
    piped, target = str(path) in STANDARD_OUTPUT, path.resolve()
    if not piped and (target.is_relative_to(db.home.resolve()) or target == stores.tombstones.path.resolve()):
        raise PrecedentError(f"{path} is part of the home. Put the backup elsewhere, and best on another disk.")
    with artifacts.writing(), nullcontext(sys.stdout.buffer) if piped else whole_or_nothing(path) as out:
        # A good backup is never replaced by one of a damaged home.
        if structure_of(db, quick=True) != "sound":
            raise Damaged(f"{db.path} is damaged. Run `precedent doctor`.")
        open_models(stores)
        with suppress(PrecedentError):  # its disk may be full
            tombstones.note_home_id(stores)
        models = {f"{layout.MODELS}/{name}": file for name, file in artifacts.verified_files().items()}
        with db.copied(db.home if piped else target.parent) as copy:
            size = os.fstat(copy.fileno()).st_size + sum(file.stat().st_size for file in models.values())
            head = Head(
                format=FORMAT,
                made_at=now(),
                files=len(models) + 1,
                size=size,
                forgotten=tombstones.wanted(stores).encoded(),
                forgotten_at=str(stores.tombstones.path.absolute()),
                home_at=str(db.home.absolute()),
            )
            write_archive(out, head, {layout.DATABASE: copy, **models})
    with suppress(PrecedentError):  # a home whose disk is full is just the one to back up
        record_action(stores, "backup", who)
    with artifacts.writing(), suppress(PrecedentError):  # even an empty list, so that a restore knows it is complete
        tombstones.add_to_list(stores.tombstones, tombstones.home_id(stores), tombstones.wanted(stores))


def open_models(stores: Stores) -> None:
    for scope, pointer in (stores.models.pointers(pooled=True) | stores.models.pointers(pooled=False)).items():
        stores.models.bundle(scope, pointer.version)
        stores.models.learned(scope, pointer)
