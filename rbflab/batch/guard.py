"""The process that stands between the runner and a kernel, and lets nothing outlive the run.

A kernel's own watchdog leaves its workers behind, and cannot act while a cell holds the GIL.
"""

import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from rbflab.study import channel


def guard(runner: int, kernel_arguments: list[str]) -> None:
    """Run a kernel until it ends, the runner says stop, or the runner is gone."""
    # Jupyter signals the whole process group. Unlike SIG_IGN, a handler is not inherited.
    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, lambda *_: None)
    kernel = subprocess.Popen([sys.executable, "-m", "ipykernel_launcher", *kernel_arguments])

    def orphaned() -> bool:
        return os.name == "posix" and os.getppid() != runner

    while kernel.poll() is None and not orphaned() and not channel.receive("stop"):
        with suppress(subprocess.TimeoutExpired):
            kernel.wait(0.1)
    if os.name != "posix":
        kernel.kill()
        return
    if kernel.returncode != 0:
        os.killpg(0, signal.SIGTERM)
        time.sleep(0.2)  # joblib's resource tracker survives that, and tidies up.
    if orphaned():
        shutil.rmtree(Path(os.environ[channel.FOLDER]), ignore_errors=True)
    os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    guard(int(sys.argv[1]), sys.argv[2:])
