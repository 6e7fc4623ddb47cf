"""How both stores encode a value: a format number, a compression code, and MessagePack by field name.

Fields at their defaults are left out, so a stored struct sets `omit_defaults` and never `array_like`. Money stays in
whole cents, and never passes through a float or a Decimal.

A row is too short to compress well alone, so Zstandard starts from a dictionary of our field names and X12's commonest
segments. Stored rows cannot be read without it: never change that file.
"""

import pkgutil
import re
import sys
import threading
import zlib
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any, Generic, TypeVar, cast

from msgspec import DecodeError, msgpack

from precedent.claims.problems import PrecedentError
from precedent.stores.migrations.values import FORMAT, upgraded

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

T = TypeVar("T")

_PLAIN, _ZLIB, _ZSTD, _CRC = range(4)  # only format 1 used the first two. The others carry a checksum
NOT_COMPRESSED = bytes([_CRC])  # the second byte of a stored value in which text can be searched for
_COMPRESSED_FROM = 1000  # bytes: DynamoDB charges by the kilobyte, and below that, the time counts for more
_FIRST_CONTAINER = 0x80  # in SQLite, format 1 had no header, and MessagePack's maps and arrays start from this byte
_USUAL_LEVEL, _QUICK_LEVEL = 4, 1
_SOUGHT_SINGLY = 20  # past this many, one pattern is quicker than a search for each
_encode = msgpack.Encoder().encode


class NewerFormat(PrecedentError):
    def __init__(self, found: int, known: int) -> None:
        super().__init__(f"The stores hold format {found}, and this Precedent reads up to {known}. Upgrade it.")


@cache
def _dictionary() -> Any:
    return zstd.ZstdDict(pkgutil.get_data(__package__, "encoding.zstd-dictionary") or b"").as_digested_dict


class _Compressors(threading.local):
    """Each thread's own."""

    def __init__(self) -> None:
        self.at_level = cache(self._new)

    @staticmethod
    def _new(level: int) -> Any:
        options = {zstd.CompressionParameter.compression_level: level, zstd.CompressionParameter.checksum_flag: 1}
        return zstd.ZstdCompressor(options=cast(dict[int, int], options), zstd_dict=_dictionary())


_compressors = _Compressors()


def pack(value: object, *, quickly: bool = False) -> bytes:
    """`quickly` compresses in half the time, to a tenth more bytes."""
    body = _encode(value)
    if len(body) < _COMPRESSED_FROM:
        return b"%c%c%b%b" % (FORMAT, _CRC, zlib.crc32(body).to_bytes(4), body)
    compressor = _compressors.at_level(_QUICK_LEVEL if quickly else _USUAL_LEVEL)
    return b"%c%c%b" % (FORMAT, _ZSTD, compressor.compress(body, zstd.ZstdCompressor.FLUSH_FRAME))


class Unpacker(Generic[T]):
    """Reads what `pack` made, in this release or an earlier one. `kind` is the value's name in `migrations.values`."""

    def __init__(self, value_type: type[T], kind: str) -> None:
        self._decode, self._kind = msgpack.Decoder(value_type).decode, kind

    def __call__(self, stored: bytes) -> T:
        """Raises DecodeError if it is damaged."""
        try:
            found, body = _opened(stored)
            if found < FORMAT:
                body = _encode(upgraded(self._kind, msgpack.decode(body), found))
        except (zstd.ZstdError, zlib.error, IndexError, TypeError) as error:
            raise DecodeError(f"A stored {self._kind} is damaged.") from error
        return self._decode(body)


def mentions_any(values: Iterable[str | int]) -> Callable[[bytes], bool]:
    """A test of a stored value that is far quicker than decoding it. It may pass some that have none of these.

    Texts match in either case, since payers echo a claim number so.
    """
    wanted = {(x.encode(errors="surrogatepass") if isinstance(x, str) else _encode(x)).upper() for x in values}
    pattern = re.compile(b"|".join(map(re.escape, wanted)))

    def mentions(stored: bytes) -> bool:
        try:
            body = (stored if stored[1] == _CRC else _opened(stored)[1]).upper()
        except (zstd.ZstdError, zlib.error, IndexError):
            return True  # decoding it gives the error
        return any(map(body.__contains__, wanted)) if len(wanted) <= _SOUGHT_SINGLY else bool(pattern.search(body))

    return mentions


def _opened(stored: bytes) -> tuple[int, bytes]:
    """The format and the MessagePack."""
    if (found := stored[0]) >= _FIRST_CONTAINER:
        return 1, stored
    if found > FORMAT:
        raise NewerFormat(found, FORMAT)
    code = stored[1]
    if found == 1 and code in (_PLAIN, _ZLIB):
        return found, zlib.decompress(stored[2:]) if code == _ZLIB else stored[2:]
    if found > 1 and code == _CRC and zlib.crc32(body := stored[6:]).to_bytes(4) == stored[2:6]:
        return found, body
    if found > 1 and code == _ZSTD:
        return found, zstd.ZstdDecompressor(_dictionary()).decompress(stored[2:])
    raise DecodeError("A stored value does not match its checksum.")
