import os
import signal
import subprocess
import sys

import pytest

from smnn_compile.storage.files import write_together

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="It needs groups and signals.")

STOPPED_AFTER_A_RENAME = """
import os, sys, threading, time
from pathlib import Path
from smnn_compile.storage import pair

def replace_and_stop(*paths, replace=os.replace):
    replace(*paths)
    os.kill(os.getpid(), int(sys.argv[2]))

threading.Thread(target=time.sleep, args=[60], daemon=True).start()
os.replace = replace_and_stop
pair.write(Path(sys.argv[1]), b"new", b"new", 0o777)
"""


@pytest.fixture
def shared(tmp_path):
    """A file that only its group may read, which is not the group of new files."""
    path = tmp_path / "m.onnx"
    path.write_bytes(b"old")
    groups = set(os.getgroups() if os.geteuid() else [1, 2]) - {path.stat().st_gid}
    try:
        os.chown(path, -1, min(groups))
    except (OSError, ValueError):
        pytest.skip("It needs a second group.")
    path.chmod(0o640)
    return path


def access(path):
    return path.stat().st_gid, path.stat().st_mode


def refuse(*_):
    raise PermissionError


def test_a_replaced_file_keeps_its_group_and_gets_a_new_time(shared):
    os.utime(shared, (0, 0))
    before = access(shared)
    write_together({shared: b"new"})
    assert (shared.read_bytes(), access(shared)) == (b"new", before)
    assert shared.stat().st_mtime > 0


def test_a_file_that_is_put_back_keeps_its_group(shared, monkeypatch):
    before, replace = access(shared), os.replace
    monkeypatch.setattr(os, "replace", lambda a, b: refuse() if b.name == "b" else replace(a, b))
    with pytest.raises(PermissionError):
        write_together({shared: b"new", shared.with_name("b"): b"new"})
    assert (shared.read_bytes(), access(shared)) == (b"old", before)


def test_another_group_gains_nothing(shared, monkeypatch):
    monkeypatch.setattr(os, "chown", refuse)
    write_together({shared: b"new"})
    assert shared.stat().st_mode & 0o777 == 0o600


def test_sigterm_waits_for_both_files(tmp_path):
    names = ["m.onnx", "m.smnn.npz"]
    for name in names:
        (tmp_path / name).write_bytes(b"old")
    command = [sys.executable, "-c", STOPPED_AFTER_A_RENAME, tmp_path / "m.onnx"]
    assert subprocess.run([*command, str(signal.SIGTERM.value)]).returncode == -signal.SIGTERM
    assert {p.name: p.read_bytes() for p in tmp_path.iterdir()} == dict.fromkeys(names, b"new")
