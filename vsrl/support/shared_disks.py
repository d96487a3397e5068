"""Disks that several machines share."""

import contextlib
import os
import time
from pathlib import Path

import psutil

from vsrl.support.errors import InputError

MOST_WAIT_SECONDS = 90  # by default, NFS trusts what it knows of a folder for up to 60
NETWORK_KINDS = ("nfs", "lustre", "gpfs", "beegfs", "ceph", "cifs", "smb", "wekafs", "panfs", "afs", "fuse.")


def is_on_a_network(path: Path) -> bool:
    path = path.resolve()
    kinds = {Path(mount.mountpoint): mount.fstype for mount in psutil.disk_partitions(all=True)}
    return next((kinds[each] for each in (path, *path.parents) if each in kinds), "").startswith(NETWORK_KINDS)


def look_again(path: Path) -> None:
    """NFS remembers whether a file was there. Opening a folder makes it ask the server whether that has changed."""
    for folder in reversed(path.absolute().parents):
        with contextlib.suppress(OSError):
            os.scandir(folder).close()


def wait_for(path: Path) -> None:
    """For a file that another machine may have only just written."""
    deadline = time.monotonic() + MOST_WAIT_SECONDS
    look_again(path)
    while not path.exists():
        if time.monotonic() > deadline:
            raise InputError(f"{path}: another process wrote it, but it is not here; every node must see that folder")
        time.sleep(0.2)
        look_again(path)
