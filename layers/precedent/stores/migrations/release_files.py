"""Release 0.3.0 kept the files of releases made in the browser in a folder of the home, which backups left out."""

import gzip

from precedent.stores.interface import Stores


def store_release_files(stores: Stores) -> None:
    if not (stores.database and (folder := stores.database.home / "releases").exists()):
        return
    for path in sorted(folder.glob("*.837")):
        stores.documents.put("release-files", path.name, gzip.compress(path.read_bytes()))
        path.unlink()
    for path in folder.iterdir():  # a draft's being there shows that a release which was cut off sent nothing
        path.write_bytes(b"")
    if not any(folder.iterdir()):
        folder.rmdir()
