"""Zstandard, in which chunks and screens are stored."""

import sys
import threading

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

ZstdError = zstd.ZstdError

_local = threading.local()


def compress(data: bytes, level: int | None = None) -> bytes:
    if level:
        return _compressor(level).compress(data, zstd.ZstdCompressor.FLUSH_FRAME)
    if not hasattr(_local, "compressor"):
        _local.compressor = _compressor(level=1)
    compressed: bytes = _local.compressor.compress(data, zstd.ZstdCompressor.FLUSH_FRAME)
    return compressed


def decompress(frame: bytes) -> bytes:
    """Unpack one frame. `zstd.decompress` looks for more, which nearly doubles the time for a small one."""
    decompressor = zstd.ZstdDecompressor()
    data: bytes = decompressor.decompress(frame)
    if not decompressor.eof or decompressor.unused_data:
        raise ZstdError("not exactly one frame")
    return data


def _compressor(level: int) -> zstd.ZstdCompressor:
    parameters = zstd.CompressionParameter
    return zstd.ZstdCompressor(options={parameters.compression_level: level, parameters.checksum_flag: True})


def plain_size(frame: bytes) -> int:
    return zstd.get_frame_info(frame).decompressed_size or 0
