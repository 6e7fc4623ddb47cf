"""A copy of the log's records in S3, as Parquet, which bulk work reads in place of DynamoDB.

The copy is the log as of one position, in files that each hold a range of patient keys. A reader takes the patients who
have changed since then from DynamoDB and everyone else from the files. So what it reads is always current, and the copy
needs rewriting only to save time, or to erase.

A rewrite fills a new folder, points one document at it, and deletes every version of every other file.
"""

import io
import secrets
from collections.abc import Callable, Collection, Iterable
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from botocore.exceptions import ClientError
from msgspec import Struct, json, msgpack

from precedent.claims.record import Record
from precedent.engine.table import Array, among
from precedent.stores.aws.dynamo import code_of
from precedent.stores.aws.journal import Journal
from precedent.stores.aws.layout import COPY_PREFIX
from precedent.stores.aws.repository import PATIENT, item_keys_in, named
from precedent.stores.aws.retrying import at_once
from precedent.stores.aws.rows import Rows
from precedent.stores.documents import Documents
from precedent.stores.log import SHARD_CLAIMS
from precedent.stores.migrations.values import FORMAT as VALUE_FORMAT

FORMAT = 1
MOST_BEHIND = 0.05  # the share of the records that may have changed before a rewrite is due
_MANIFEST = ("log copy", "manifest")  # a document, so that it is restored together with the tables
_SAMPLE_ONE_IN, _SAMPLED_PATIENTS = 64, 100
_KEY_BITS = 63
_decode = msgpack.Decoder(Record).decode


class Manifest(Struct, frozen=True):
    folder: str
    files: int
    position: int  # of the log, before the copy was read from it
    records: int = 0
    format: int = FORMAT
    value_format: int = VALUE_FORMAT  # of the records

    def key(self, number: int) -> str:
        return f"{COPY_PREFIX}{self.folder}/{number:06}.parquet"


class Rewrite(NamedTuple):
    old: Manifest | None
    new: Manifest


class FileOrder(NamedTuple):
    """One file of a rewrite, which any process can carry out."""

    rewrite: Rewrite
    number: int
    changed: Array  # the patients in its range to read from DynamoDB


class _Copied(NamedTuple):
    patients: Array
    records: list[bytes]  # MessagePack


class LogCopy:
    def __init__(
        self,
        *,
        connect: Callable[[], Any],
        bucket: str,
        documents: Documents,
        rows: Rows,
        journal: Journal,
        of_patients: Callable[[Collection[int]], list[Record]],
    ) -> None:
        self._connect, self._bucket, self._documents = connect, bucket, documents
        self._rows, self._journal, self._of_patients = rows, journal, of_patients

    def manifest(self) -> Manifest | None:
        """None too for a copy that another release made. It is derived, so it is made again and never converted."""
        stored = json.decode(self._documents.get(*_MANIFEST) or b"{}")
        is_ours = (stored.get("format"), stored.get("value_format")) == (FORMAT, VALUE_FORMAT)
        return Manifest(**stored) if is_ours else None

    def size(self) -> int:
        """About how many records the log holds. Those of changed patients may be counted twice."""
        return self._size(self.manifest())

    def shard_count(self) -> int:
        """A multiple of the number of files, so that a shard reads only one."""
        manifest = self.manifest()
        size, files = self._size(manifest), manifest.files if manifest else 1
        return files * max(round(size / files / SHARD_CLAIMS), 1)

    def shard(self, number: int, count: int) -> list[Record]:
        wanted, missing = _key_range(number, count), None
        while (manifest := self.manifest()) and manifest != missing:
            changed = _within(wanted, self._journal.changed_since(manifest.position))
            try:
                copied = self._read(manifest, wanted, without=changed)
            except FileNotFoundError:  # a rewrite has just replaced it, or the tables were restored
                missing = manifest
            else:
                return [*map(_decode, copied.records), *self._of_patients(changed.tolist())]
        return self._of_patients(_within(wanted, self.patients_in((0, 1)).tolist()).tolist())

    def is_due(self, *, erasing: bool = False) -> bool:
        if not (manifest := self._whole_manifest()):
            return True
        return self._behind(manifest) > (0 if erasing else MOST_BEHIND * manifest.records)

    def begin(self) -> Rewrite:
        """Under the writer's lock, which must be held until `finish`."""
        old, position = self._whole_manifest(), self._journal.position()
        return Rewrite(old, Manifest(secrets.token_hex(8), self._size(old) // SHARD_CLAIMS + 1, position))

    def patients_in(self, segment: tuple[int, int]) -> Array:
        """Those of one part of the table, and of how many. It scans, so it is for when there is no copy."""
        return np.array(
            [int(name.removeprefix(PATIENT), 16) for name, _ in self._rows.scan(PATIENT, segment)], np.int64
        )

    def orders(self, rewrite: Rewrite, everyone: Iterable[Array] = ()) -> list[FileOrder]:
        """`everyone` are the log's patients, if there is no old copy."""
        since = self._journal.changed_since(rewrite.old.position) if rewrite.old else ()
        changed, count = np.unique(np.concatenate([np.array(list(since), np.int64), *everyone])), rewrite.new.files
        cuts = changed.searchsorted([_key_range(number, count).start for number in range(1, count)])
        return [FileOrder(rewrite, number, theirs) for number, theirs in enumerate(np.split(changed, cuts))]

    def write(self, order: FileOrder) -> int:
        """Gives how many records the file holds."""
        from arro3.core import Array as Column
        from arro3.core import DataType, Table
        from arro3.io import write_parquet

        old, new = order.rewrite
        copied = _Copied(np.empty(0, np.int64), [])
        if old:
            copied = self._read(old, _key_range(order.number, new.files), without=order.changed)
        fresh = self._of_patients(order.changed.tolist())
        columns = {
            "patient": Column([*copied.patients.tolist(), *(record.patient for record in fresh)], DataType.int64()),
            "record": Column([*copied.records, *map(msgpack.encode, fresh)], DataType.large_binary()),
        }
        about = {"precedent.format": str(FORMAT), "precedent.value_format": str(VALUE_FORMAT)}
        write_parquet(
            Table.from_arrays(list(columns.values()), names=list(columns)),
            file := io.BytesIO(),
            compression="zstd(3)",
            dictionary_enabled=False,
            key_value_metadata=about,
        )
        self._connect().put_object(Bucket=self._bucket, Key=new.key(order.number), Body=file.getvalue())
        return len(copied.records) + len(fresh)

    def finish(self, rewrite: Rewrite, records: int) -> None:
        new = rewrite.new
        self._documents.put(*_MANIFEST, json.encode(Manifest(new.folder, new.files, new.position, records)))

    def delete_other_files(self) -> None:
        """Every version of them, which the bucket would otherwise keep for a day. Under the writer's lock."""
        manifest, s3 = self.manifest(), self._connect()
        ours = set(map(manifest.key, range(manifest.files))) if manifest else set()
        pages = s3.get_paginator("list_object_versions").paginate(Bucket=self._bucket, Prefix=COPY_PREFIX)
        versions = [each for page in pages for each in (*page.get("Versions", ()), *page.get("DeleteMarkers", ()))]
        others = [each for each in versions if not (each["Key"] in ours and each["IsLatest"])]
        at_once(
            lambda each: s3.delete_object(Bucket=self._bucket, Key=each["Key"], VersionId=each["VersionId"]), others
        )

    def _whole_manifest(self) -> Manifest | None:
        """None if a file is missing."""
        if not (manifest := self.manifest()):
            return None
        listing = self._connect().get_paginator("list_objects_v2")
        pages = listing.paginate(Bucket=self._bucket, Prefix=f"{COPY_PREFIX}{manifest.folder}/")
        return manifest if sum(len(page.get("Contents", ())) for page in pages) == manifest.files else None

    def _size(self, manifest: Manifest | None) -> int:
        if manifest:
            return manifest.records + self._behind(manifest)
        sample = self._rows.scan(PATIENT, (0, _SAMPLE_ONE_IN))  # the size that DynamoDB reports is hours old
        return _SAMPLE_ONE_IN * sum(len(item_keys_in(row)) for _, row in sample)

    def _behind(self, manifest: Manifest) -> int:
        """About how many records a reader must take from DynamoDB. At least one for each changed patient."""
        if not (changed := self._journal.changed_since(manifest.position)):
            return 0
        sample = [named(PATIENT, patient) for patient in islice(changed, _SAMPLED_PATIENTS)]  # keys are hashes
        records = sum(len(item_keys_in(row)) for row in self._rows.read(sample).values())
        return len(changed) * max(records, len(sample)) // len(sample)

    def _read(self, manifest: Manifest, wanted: range, *, without: Array) -> _Copied:
        from arro3.io import read_parquet

        patients, records = [], list[bytes]()
        first, last = (key * manifest.files >> _KEY_BITS for key in (wanted[0], wanted[-1]))
        for number in range(first, last + 1):
            try:
                body = self._connect().get_object(Bucket=self._bucket, Key=manifest.key(number))["Body"].read()
            except ClientError as error:
                if code_of(error) != "NoSuchKey":
                    raise
                raise FileNotFoundError(manifest.key(number)) from None
            table = read_parquet(io.BytesIO(body)).read_all()
            keys, packed = np.array(table["patient"].to_pylist(), np.int64), table["record"].to_pylist()
            rows = np.flatnonzero((keys >= wanted[0]) & (keys <= wanted[-1]) & ~among(keys, without))
            patients.append(keys[rows])
            records += [packed[row] for row in rows.tolist()]
        return _Copied(np.concatenate(patients), records)


def _key_range(number: int, count: int) -> range:
    """The keys for which `key * count >> _KEY_BITS` is this number."""
    return range(*(-(-(each << _KEY_BITS) // count) for each in (number, number + 1)))


def _within(wanted: range, patients: Iterable[int]) -> Array:
    return np.array([patient for patient in patients if patient in wanted], np.int64)
