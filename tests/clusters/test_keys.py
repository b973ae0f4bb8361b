import os
import socket
import time

import pytest

from taxosim.clusters.pool import Invitation
from taxosim.clusters.queue.keys import key_folder
from taxosim.errors import InputError

ORDERS = Invitation(scheduler="tls://127.0.0.1:1", certificate="certificate", key="key")


def test_a_start_removes_the_keys_of_dead_drivers_and_nothing_else(tmp_path):
    here, no_process = socket.gethostname(), 2**22 + 1
    kept = {f"taxosim-keys-{here}-{os.getpid()}-a", f"taxosim-keys-far-1-{no_process}-b", "thesis"}
    old = f"taxosim-keys-far-2-{os.getpid()}-c"
    for name in {*kept, old, f"taxosim-keys-{here}-{no_process}-d"}:
        (tmp_path / name).mkdir()
    for name in (old, "thesis"):
        os.utime(tmp_path / name, (0, time.time() - 2 * 24 * 3600))

    with key_folder(tmp_path, ORDERS) as folder:
        assert (folder / "key.pem").read_text() == "key"

    assert {path.name for path in tmp_path.iterdir()} == kept


def test_a_folder_that_cannot_be_made_is_refused(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="shared_folder"), key_folder(tmp_path / "file", ORDERS):
        pass
