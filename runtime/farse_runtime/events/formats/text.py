"""CSV and other text, as programs and spreadsheets write it."""

import csv
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from farse_runtime.events.formats.binary import ByteReader
from farse_runtime.events.formats.table import Table, column_order
from farse_runtime.events.rules import Events, field_of
from farse_runtime.events.source import Source, TableOptions, warn

MAX_LINE_BYTES = 2**16
MAX_TITLE_LINES = 100

# Events are ASCII, which reads the same in UTF-8 and UTF-16 once zero bytes and byte order marks are gone.
_NO_PART_OF_ASCII = b"\x00\xef\xbb\xbf\xfe\xff"
_BLANK = " \t,;\"'\x1a\xa0"
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?|true|false", re.IGNORECASE)
_UNIT = re.compile(r"[\s_]*[\s_(\[/]\s*(s|sec|seconds|ms|ns|[uµμ\ufffd]s)\s*[)\]]?$")
_UNITS = {"s": "s", "sec": "s", "seconds": "s", "ms": "ms", "ns": "ns"}
# A spreadsheet's #N/A, #VALUE! or ###, which at the start of a row would pass for a comment.
_FAILED_CELL = re.compile(r'"?(#N/A|#[A-Z/0]+[!?]|###+)"?[,;\t]')
_GROUPED = re.compile(r"[1-9]\d{0,2}([.,]\d{3})*")
_ROUNDED = re.compile(r"\d(?:[.,](\d*))?e\+?(\d+)", re.IGNORECASE)


@dataclass(frozen=True)
class _Block:
    """Whole lines, of which the first has the number `first`."""

    first: int
    lines: list[str]
    unfinished: bool  # the file ended with no line break


@dataclass(frozen=True)
class _Layout:
    delimiter: str | None
    columns: list[int]
    fields: int
    table: Table

    def split(self, line: str) -> list[str]:
        return _split(line, self.delimiter)


def read_text(reader: ByteReader, options: TableOptions) -> Source:
    return Source("text", None, _chunks(_blocks(reader), options), reader.fraction_read)


def _blocks(reader: ByteReader) -> Iterator[_Block]:
    number, after_return, more = 1, False, True
    while more:
        end = max(map(reader.buffer.rfind, (b"\n", b"\r"))) + 1
        if not end:
            if len(reader.buffer) > MAX_LINE_BYTES:
                raise ValueError(
                    f"line {number} is longer than {MAX_LINE_BYTES} bytes: this is not a text of events"
                )
            if more := reader.fill():
                continue
        text = (
            reader.take(end or len(reader.buffer))
            .translate(None, _NO_PART_OF_ASCII)
            .decode("utf-8", "replace")
        )
        lines = (text.removeprefix("\n") if after_return else text).splitlines()
        for at, line in enumerate(lines if "#" in text else (), number):
            if failed := _FAILED_CELL.match(line):
                raise ValueError(f"line {at} starts with the spreadsheet error {failed[1]}")
        yield _Block(number, lines, unfinished=not end)
        number, after_return = number + len(lines), text.endswith("\r")


def _chunks(blocks: Iterator[_Block], options: TableOptions) -> Iterator[Events]:
    titles: list[str] = []
    for block in blocks:
        for index, line in enumerate(block.lines):
            if not line.strip(_BLANK):
                continue
            if not line.lstrip(_BLANK).startswith("#") and (layout := _find_layout(line, titles, options)):
                start = _Block(block.first + index, block.lines[index:], block.unfinished)
                for each in itertools.chain([start], blocks):
                    if (columns := _parse(each, layout)) is not None:
                        yield layout.table.convert(columns)
                return
            titles.append(line)
            if sum(not title.startswith("#") for title in titles[-2 * MAX_TITLE_LINES :]) > MAX_TITLE_LINES:
                raise _no_events(titles)
            del titles[: -2 * MAX_TITLE_LINES]
    content = [title for title in titles if not title.lstrip(_BLANK).startswith("#")]
    if content and not _header(content[-1], _delimiter(content[-1])):
        raise _no_events(content)


def _no_events(lines: list[str]) -> ValueError:
    return ValueError(f"no line has the four numbers of an event; one reads {lines[-1][:60]!r}")


def _delimiter(line: str) -> str | None:
    """None stands for any run of spaces."""
    for delimiter in ";", "\t":
        if (
            delimiter in line
            and "".join(_split(line, delimiter)).strip()
            and len(_split(line, delimiter)) >= 4
        ):
            return delimiter
    return "," if len(_split(line, ",")) >= 4 else None


def _split(line: str, delimiter: str | None) -> list[str]:
    line = line.partition("#")[0]
    fields = (
        line.split()
        if delimiter is None
        else next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    )
    return [field.strip(" \t\"'\xa0") for field in fields]


def _header(line: str, delimiter: str | None) -> tuple[list[int], str | None] | None:
    """Where a header line puts t, x, y and p, and the unit of time if it gives one."""
    names = _split(re.sub(r"\s+(?=[(\[])", "", line.lower().lstrip("#% ")), delimiter)
    fields = [field_of(re.sub(r"[(\[].*", "", _UNIT.sub("", name))) for name in names]
    if any(fields.count(field) != 1 for field in "txyp"):
        return None
    unit = _UNIT.search(names[fields.index("t")])
    return [fields.index(field) for field in "txyp"], unit and _UNITS.get(unit[1], "us")


def _find_layout(line: str, titles: list[str], options: TableOptions) -> _Layout | None:
    """The layout, if `line` is the first with an event."""
    delimiter = _delimiter(line)
    fields = _split(line, delimiter)
    headers = (_header(title, delimiter) or _header(title, _delimiter(title)) for title in reversed(titles))
    header = next(filter(None, headers), None)
    numbers = sum(bool(_NUMBER.fullmatch(field)) for field in fields)
    if numbers < 2 or (numbers < 3 and not header):
        return None
    columns, unit = header or (None, None)
    if options.columns or not columns:
        columns = column_order(options)
    assumed = not (header or options.columns)
    if assumed and any(fields[4:]):
        raise ValueError(f"the lines have {len(fields)} columns: name them, such as --columns t,x,y,p,skip")
    if assumed and titles and not titles[-1].startswith("#"):
        named = [field_of(name) for name in _split(titles[-1], delimiter)]
        if len(named) >= 4 and any(
            name not in (None, field) for name, field in zip(named, "txyp", strict=False)
        ):
            raise ValueError(
                f"the header {titles[-1][:60]!r} does not name each of t, x, y and p: use --columns"
            )
    return _Layout(delimiter, columns, len(fields), Table(options.time_unit or unit, assumed))


def _parse(block: _Block, layout: _Layout) -> list[NDArray[Any]] | None:
    """A block's t, x, y and p. Clean text takes one call of NumPy's parser, and only other text is tidied."""
    if not any(block.lines):
        return None
    if block.lines[0].strip(_BLANK)[:1].isdigit() and not block.unfinished:
        for time in np.int64, np.float64:
            if (columns := _load(block.lines, layout.delimiter, layout, time)) is not None:
                if time is np.float64:
                    _check_times(block, layout)
                return columns

    rows = dict(_tidy_rows(block, layout))
    if not rows:
        return None
    _check_times(block, layout)
    lines = list(rows.values())
    plain = _Layout(" ", [0, 1, 2, 3], 4, layout.table)
    return _load(lines, " ", plain, np.int64) or list(np.loadtxt(lines, ndmin=2).T)


def _load(lines: list[str], delimiter: str | None, layout: _Layout, time: type) -> list[NDArray[Any]] | None:
    """Every line must have all its fields, which a line cut short or run into the next has not."""
    kinds = dict(zip(layout.columns, (time, np.int64, np.int64, np.int64), strict=True))
    if max(kinds) >= layout.fields:
        return None
    dtype = [(str(index), kinds.get(index, "U1")) for index in range(layout.fields)]
    try:
        rows = np.loadtxt(lines, dtype, delimiter=delimiter, quotechar='"', ndmin=1)
    except ValueError:
        return None
    return [rows[str(index)] for index in layout.columns]


def _tidy_rows(block: _Block, layout: _Layout) -> Iterator[tuple[int, str]]:
    """Each event's line number and plain `t x y p`, without empty rows or repeated headers."""
    for number, line in enumerate(block.lines, block.first):
        if not line.partition("#")[0].strip(_BLANK):
            continue
        fields = layout.split(line)
        values = [fields[index] if index < len(fields) else "" for index in layout.columns]
        wrong = [
            (name, value)
            for name, value in zip(("time", "x", "y", "polarity"), values, strict=True)
            if not _NUMBER.fullmatch(value)
        ]
        if any(fields[max(layout.fields, max(layout.columns) + 1) :]):
            raise ValueError(f"line {number} has more fields than the first event's: {line[:60]!r}")
        if not wrong:
            yield (
                number,
                " ".join(values).lower().replace(",", ".").replace("true", "1").replace("false", "0"),
            )
        elif block.unfinished and wrong[0][1] in ("", "-"):
            warn(f"the file is cut short in line {number}; every whole event before that was read")
        elif not _header(line, layout.delimiter):
            name, value = wrong[0]
            raise ValueError(
                f"line {number} has {value[:30]!r} as its {name}, which is not a number: {line[:60]!r}"
            )


def _check_times(block: _Block, layout: _Layout) -> None:
    """Refuse the two ways in which a spreadsheet's display of a time would be misread."""
    rows = (layout.split(line) for line in block.lines[:MAX_TITLE_LINES])
    times = [
        row[layout.columns[0]] for row in rows if len(row) > layout.columns[0] and row[layout.columns[0]]
    ]
    for time in times:
        if (
            (match := _ROUNDED.fullmatch(time))
            and int(match[2]) >= 9
            and len(match[1] or "") < int(match[2]) - 3
        ):
            raise ValueError(
                f"the time {time} has lost digits: format that column as whole numbers, and save again"
            )
    marked = [time for time in times if not time.isdigit()]
    local = layout.delimiter == ";" or "," in "".join(marked)
    if marked and local and layout.table.unit != "s" and all(map(_GROUPED.fullmatch, marked)):
        raise ValueError(
            f"the time {marked[0]} could have a thousands separator or a decimal mark: "
            "save it without separators, or pass --time-unit s"
        )
