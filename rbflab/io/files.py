"""Files: errors that name them, writes that are whole or absent, CSV safe for spreadsheets."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any
from uuid import uuid4

from rbflab.common import InputError

if TYPE_CHECKING:
    import pandas as pd

MAX_BYTES = 2_000_000_000


def check_limit(count: int, limit: int, what: str) -> None:
    """Refuse a file that has more than ``limit`` of something."""
    if count > limit:
        raise InputError(f"over the limit of {limit:,} {what}. Use a smaller file.")


@contextmanager
def reading(path: str | Path) -> Iterator[None]:
    """Name the file in any complaint that the block makes about it."""
    try:
        yield
    except InputError as error:
        raise InputError(" ".join(f"{path}: {error}".splitlines())) from None
    except OSError as error:
        raise InputError(f"{path}: cannot read it ({error.strerror}). Check the path.") from None


@contextmanager
def atomic_write(path: str | Path) -> Iterator[Path]:
    """Give a temporary path, with the same suffix, that replaces ``path`` if the block succeeds."""
    target = Path(path).resolve()
    if target.exists() and not target.is_file():  # a rename would replace a device or a pipe
        raise InputError(f"{path}: not an ordinary file. Give the name of a file to write.")
    temporary = target.with_name(f".{uuid4().hex}{target.suffix}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            temporary.touch(target.stat().st_mode if target.exists() else 0o666)
            yield temporary
            temporary.replace(target)
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"{path}: cannot write ({error.strerror}). Choose another path.") from None


def write_csv(frame: "pd.DataFrame", path: str | Path) -> None:
    """Write the columns of ``frame``, without its index, as :func:`csv_blocks` spells them."""
    import pyarrow as pa

    columns = [pa.array(cells.astype("string")).cast("string") for _, cells in frame.items()]
    with atomic_write(path) as temporary, temporary.open("wb") as file:
        file.writelines(csv_blocks(list(map(str, frame.columns)), columns))


def csv_blocks(names: Sequence[str], columns: Sequence[Any]) -> Iterator[bytes]:
    """Yield Arrow columns as UTF-8 CSV. Text that a spreadsheet would run gets an apostrophe."""
    import pyarrow as pa  # here, so that atomic_write costs the command no start-up time
    import pyarrow.compute as pc

    def spell(cells: Any) -> Any:
        text = cells.cast("string")
        text = pa.concat_arrays(getattr(text, "chunks", [text]))
        raw = (text.buffers()[2] or pa.py_buffer(b"")).to_pybytes()
        if cells.type != "string" or not raw.translate(None, b"0123456789."):
            return text
        if raw.translate(None, b"0123456789.-+eE") or not is_numeric(text):
            harmless = r"^\s*([-+]?[\d.,' ]*([eE][-+]?\d+)?%?|-inf)\s*$"
            risky = pc.match_substring_regex(text, r"^\s*[-+=@]")
            risky = pc.and_not(risky, pc.match_substring_regex(text, harmless))
            text = pc.if_else(risky, pc.binary_join_element_wise("'", text, ""), text)
            quoted = pc.binary_join_element_wise(
                '"', pc.replace_substring(text, '"', '""'), '"', ""
            )
            text = pc.if_else(pc.match_substring_regex(text, '[",;\t\r\n]'), quoted, text)
        return text

    def is_numeric(text: Any) -> bool:
        try:
            text[:20].cast("double")
            text.cast("double")
        except pa.ArrowInvalid:
            return False
        return True

    def block(parts: Sequence[Any]) -> bytes:
        fields = [spell(part) for part in parts]
        rows = pc.binary_join_element_wise(*fields, ",", null_handling="replace")
        text = pc.binary_join(pa.ListArray.from_arrays([0, len(rows)], rows), "\n")
        return text[0].as_buffer().to_pybytes() + b"\n"

    yield block([pa.array([name]) for name in names])
    step = 1 + 1_000_000 // len(columns)
    slices = ([cells[i : i + step] for cells in columns] for i in range(0, len(columns[0]), step))
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        yield from pool.map(block, slices)
