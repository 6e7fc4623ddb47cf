"""A bucket, as the inbox and the work bucket are used."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, Any

import msgspec
from botocore.exceptions import ClientError
from msgspec import Struct

from precedent.cloud import names
from precedent.cloud.connections import client
from precedent.stores.encoding import NewerFormat
from precedent.stores.migrations.values import FORMAT, upgraded


class _Versioned(Struct, array_like=True):
    format: int
    value: msgspec.Raw


@dataclass(frozen=True)
class Bucket:
    name: str

    def write(self, key: str, body: bytes) -> None:
        client("s3").put_object(Bucket=self.name, Key=key, Body=body)

    def write_once(self, key: str, body: bytes) -> bool:
        """Whether the key now holds this body, and not one that another wrote first."""
        try:
            client("s3").put_object(Bucket=self.name, Key=key, Body=body, IfNoneMatch="*")
        except ClientError as error:
            if error.response["Error"]["Code"] not in ("PreconditionFailed", "ConditionalRequestConflict"):
                raise
            return self.read(key) == body
        return True

    def upload(self, key: str, file: IO[bytes]) -> None:
        client("s3").upload_fileobj(file, self.name, key)

    def open(self, key: str, **version: str) -> Any:
        """The answer to GetObject, or None if there is no such object."""
        try:
            return client("s3").get_object(Bucket=self.name, Key=key, **version)
        except ClientError as error:
            if error.response["Error"]["Code"] not in ("NoSuchKey", "NoSuchVersion"):
                raise
            return None

    def has(self, key: str) -> bool:
        return key in self.keys(key)

    def read(self, key: str) -> bytes | None:
        found = self.open(key)
        return found and found["Body"].read()

    def keys(self, prefix: str) -> Iterator[str]:
        for page in client("s3").get_paginator("list_objects_v2").paginate(Bucket=self.name, Prefix=prefix):
            yield from (each["Key"] for each in page.get("Contents", ()))

    def delete(self, key: str) -> None:
        client("s3").delete_object(Bucket=self.name, Key=key)

    def put(self, key: str, value: Struct) -> None:
        self.write(key, msgspec.msgpack.encode([FORMAT, value]))

    def get(self, key: str, kind: Any) -> Any:
        """What `put` stored, or None."""
        if (body := self.read(key)) is None:
            return None
        stored = msgspec.msgpack.decode(body, type=_Versioned)
        if stored.format > FORMAT:
            raise NewerFormat(stored.format, FORMAT)
        if stored.format < FORMAT:
            value = upgraded("work_object", msgspec.msgpack.decode(stored.value), stored.format)
            return msgspec.msgpack.decode(msgspec.msgpack.encode(value), type=kind)
        return msgspec.msgpack.decode(stored.value, type=kind)


def inbox() -> Bucket:
    return Bucket(os.environ[names.INBOX])


def work() -> Bucket:
    return Bucket(os.environ[names.WORK])
