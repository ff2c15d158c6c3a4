"""The process that stands between the runner and a kernel, and lets nothing outlive the run.

A kernel's own watchdog leaves its workers behind, and cannot act while a cell holds the GIL.
"""

import atexit
import gc
import json
import os
import shutil
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from rbflab.study import channel

KERNEL = "from rbflab.batch.guard import kernel; kernel()"
BUNDLED = "RBFLAB_BUNDLED"
GROUPS = hasattr(os, "killpg")  # Windows has no process groups to signal.


def guard(runner: int, kernel_arguments: list[str]) -> None:
    """Run a kernel until it ends, the runner says stop, or the runner is gone."""
    # Jupyter signals the whole process group. Unlike SIG_IGN, a handler is not inherited.
    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, lambda *_: None)
    # On Windows, Jupyter hands the kernel its interrupts as an inherited handle.
    command = [sys.executable, "-P", "-c", KERNEL, *kernel_arguments]
    parent, process = psutil.Process(runner), psutil.Popen(command, close_fds=GROUPS)
    family: set[psutil.Process] = {process}

    def orphaned() -> bool:
        return os.getppid() != runner if GROUPS else not parent.is_running()

    while process.poll() is None and not orphaned() and not channel.receive("stop"):
        with suppress(psutil.NoSuchProcess):
            # Note them while the kernel lives: afterwards nothing says whose they were.
            family.update(() if GROUPS else process.children(recursive=True))
        time.sleep(0.05)
    if GROUPS and process.returncode != 0:
        os.killpg(0, signal.SIGTERM)
        time.sleep(0.2)  # joblib's resource tracker survives that, and tidies up.
    for member in family:
        with suppress(psutil.Error):
            member.kill()
    if orphaned():
        shutil.rmtree(Path(os.environ[channel.FOLDER]), ignore_errors=True)
    if GROUPS:
        os.killpg(0, signal.SIGKILL)


def kernel() -> None:
    """Be an IPython kernel that tells the runner which files it opens for writing."""
    from ipykernel.kernelapp import IPKernelApp

    seen: set[str] = set()
    ours = str(Path.cwd()), os.environ[channel.FOLDER]

    def watch(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR):
            path = os.path.abspath(str(arguments[0]))  # noqa: PTH100
            if path not in seen and not path.startswith(ours) and "__pycache__" not in path:
                seen.add(path)
                channel.send("wrote", json.dumps(path) + "\n", append=True)

    sys.addaudithook(watch)
    app = IPKernelApp.instance()
    app.initialize()
    # Searching the libraries' objects for garbage takes half a second, most of it on the way out.
    # A user's notebook may need that to close a file.
    if os.environ[BUNDLED]:
        gc.set_threshold(20_000)
        atexit.register(gc.freeze)
    app.start()


if __name__ == "__main__":
    guard(int(sys.argv[1]), sys.argv[2:])
