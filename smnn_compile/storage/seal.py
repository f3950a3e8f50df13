"""A file's SHA-256, kept inside it. It shows damage and conversion; a forger can renew it.

Everything here works on bytes, so that no parser or runtime meets a damaged file.
"""

import hashlib

from smnn_compile.errors import DamagedError

KEY, BLANK = "sha256", "0" * 64
# Entries of `metadata_props` as protobuf writes them. JSON escapes these control characters, so no
# name of a user's can look like one.
_BEFORE_DIGITS = b'\x0a\x06sha256\x12\x42"'
_FORMAT_1 = b"\x0a\x06format\x12\x011"


def sealed(content: bytes) -> bytes:
    """The file with its seal filled in, if its metadata has a place for one."""
    if (place := _place(content)) is None:
        return content
    view = memoryview(content)
    return b"".join([view[: place.start], _digits(content, place), view[place.stop :]])


def check(content: bytes) -> bool:
    """Refuse a file that is not as it was sealed. False for format 1, which has no seal."""
    if (place := _place(content)) is None:
        if content.rfind(_FORMAT_1) < 0:
            raise DamagedError("it is damaged, or was not built by smnn-compile")
        return False
    if content[place] != _digits(content, place):
        raise DamagedError(
            "it has been altered or damaged since it was built, which voids its promise. "
            "Use the original, or build it again"
        )
    return True


def _place(content: bytes) -> slice | None:
    # From the end, since the metadata follows the weights, which can hold any bytes.
    found = content.rfind(_BEFORE_DIGITS)
    start = found + len(_BEFORE_DIGITS)
    return None if found < 0 else slice(start, start + len(BLANK))


def _digits(content: bytes, place: slice) -> bytes:
    view, state = memoryview(content), hashlib.sha256()
    for part in (view[: place.start], BLANK.encode(), view[place.stop :]):
        state.update(part)
    return state.hexdigest().encode()
