"""Writing files: whole or not at all, and safe to open in a spreadsheet."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING
from uuid import uuid4

from rbflab.common import InputError

if TYPE_CHECKING:
    import pandas as pd


@contextmanager
def atomic_write(path: str | Path) -> Iterator[Path]:
    """Give a temporary path, with the same suffix, that replaces ``path`` if the block succeeds."""
    target = Path(path).resolve()
    temporary = target.with_name(f".{uuid4().hex}{target.suffix}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield temporary
            temporary.replace(target)
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"{path}: cannot write ({error.strerror}). Choose another path.") from None


def write_csv(frame: "pd.DataFrame", path: str | Path) -> None:
    """Write the columns of ``frame``; text that looks like a formula gets an apostrophe."""

    def inert(value: object) -> object:
        risky = isinstance(value, str) and len(value) > 1 and value[0] in "=+-@\t\r"
        return f"'{value}" if risky else value

    with atomic_write(path) as temporary:
        frame.map(inert).rename(columns=inert).to_csv(temporary, index=False, lineterminator="\n")
