"""Compression where it pays, and decompression within a limit."""

import zstandard

from sparring.core.errors import BadMessageError

_PLAIN, _ZSTD = b"p", b"z"
_SAMPLE_BYTES = 1 << 15
_WORTHWHILE = 0.85  # of the size; trained weights do not get there, and most observations do


def shrink(data: bytes, *, worthwhile: bool = True) -> bytes:
    """`worthwhile` is false where bytes are cheaper than time, as on one machine."""
    if worthwhile:
        compressor = zstandard.ZstdCompressor(level=1)
        sample = data[max(0, len(data) - _SAMPLE_BYTES) // 2 :][:_SAMPLE_BYTES]
        if len(compressor.compress(sample)) < _WORTHWHILE * len(sample):
            return _ZSTD + compressor.compress(data)
    return _PLAIN + data


def expand(packed: bytes, limit: int) -> bytes:
    kind, body = packed[:1], memoryview(packed)[1:]
    if kind not in (_PLAIN, _ZSTD):
        raise BadMessageError("the message is not one of sparring's")
    try:
        size = len(body) if kind == _PLAIN else zstandard.frame_content_size(body)
        if not 0 <= size <= limit:
            raise BadMessageError(f"the message does not fit the limit of {limit:,} bytes")
        return bytes(body) if kind == _PLAIN else zstandard.ZstdDecompressor().decompress(body)
    except zstandard.ZstdError:
        raise BadMessageError("the message's compressed bytes are cut off or damaged") from None
