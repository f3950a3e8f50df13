"""Write files so that a failure, or an interruption, leaves the earlier ones as they were."""

import hashlib
import os
import shutil
import signal
import sys
import tempfile
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from smnn_compile.errors import InputError

ANY_MODE = 0o777
# These end a process with no exception, and so with no chance to put files back.
STOP_SIGNALS = [s for s in signal.Signals if s.name in ("SIGTERM", "SIGHUP", "SIGQUIT", "SIGBREAK")]


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Make writers to a folder take turns, where the system can lock one."""
    with ExitStack() as stack:
        if sys.platform != "win32":
            import fcntl

            with suppress(OSError):
                descriptor = os.open(folder, os.O_RDONLY)
                stack.callback(os.close, descriptor)
                fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield


def check_outputs(outputs: Iterable[Path], inputs: Iterable[str | Path] = ()) -> None:
    """Refuse, before the work, what could not be written or must not be."""
    sources = [source for source in inputs if os.path.exists(source)]
    for path in outputs:
        if not path.parent.is_dir():
            raise InputError(f"Cannot write {path}: there is no folder {path.parent}. Create it.")
        if path.exists() and not path.is_file():
            raise InputError(f"Cannot write {path}: it is not a plain file. Choose another name.")
        if path.exists() and any(path.samefile(source) for source in sources):
            raise InputError(f"Writing {path} would overwrite an input. Choose another name.")


def write_together(contents: Mapping[Path, bytes], mode: int = ANY_MODE) -> None:
    """All of the files or none. They are written in one folder nearby, then moved into place.

    None gives its group or others a permission that `mode` lacks.
    """
    check_outputs(contents)
    # Resolved, so that a link is written through and not replaced.
    paths = [path.resolve() for path in contents]
    with (
        _stops_delayed(),
        tempfile.TemporaryDirectory(prefix=".smnn-", dir=paths[0].parent) as folder,
    ):
        moves = [
            (Path(folder, f"{i}.new"), path, Path(folder, f"{i}.old"))
            for i, path in enumerate(paths)
        ]
        for (new, path, old), content in zip(moves, contents.values(), strict=True):
            new.write_bytes(content)
            if path.exists():
                # A model holds its rows, so a private file stays private.
                shutil.copyfile(path, old)
                _copy_access(path, old)
                _copy_access(path, new)
                os.utime(new)
            if excess := new.stat().st_mode & ~mode & 0o077:
                new.chmod(new.stat().st_mode & ~excess)
        try:
            for new, path, _ in moves:
                os.replace(new, path)
        except BaseException:
            for new, path, old in moves:
                if old.exists():
                    os.replace(old, path)
                elif not new.exists():
                    path.unlink()
            raise


def left_behind(folder: Path, wanted: str) -> Path | None:
    """The file with this digest, if a process replaced it there and was killed while writing."""
    with suppress(OSError):
        return next((p for p in folder.glob(".smnn-*/*.old") if file_digest(p) == wanted), None)
    return None


def _copy_access(source: Path, target: Path) -> None:
    """Copy the owner, group, permissions and times, as far as this user may."""
    status = source.stat()
    if sys.platform != "win32":
        with suppress(OSError):
            os.chown(target, -1, status.st_gid)
            os.chown(target, status.st_uid, -1)
    shutil.copystat(source, target)
    if target.stat().st_gid != status.st_gid:
        # Another group gets only what everyone had.
        everyone = status.st_mode & 0o007
        target.chmod(status.st_mode & (0o707 | everyone << 3))


@contextmanager
def _stops_delayed() -> Iterator[None]:
    """Deliver a signal to stop only when the block ends. Python lets only the main thread do so.

    A signal mask would not do, as the signal would go to one of the runtime's threads.
    """
    received: list[int] = []
    try:
        with ExitStack() as stack:
            if threading.current_thread() is threading.main_thread():
                for stop in STOP_SIGNALS:
                    if (handler := signal.getsignal(stop)) is not None:
                        stack.callback(signal.signal, stop, handler)
                        signal.signal(stop, lambda number, _: received.append(number))
            yield
    finally:
        for number in received:
            signal.raise_signal(number)
