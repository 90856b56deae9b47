"""Writes that either finish whole or leave what was there before."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO


@dataclass
class Target:
    """An open file, and the name that it will get. The block may still change the name."""

    file: BinaryIO
    path: Path


def check_folder(path: Path) -> None:
    if not path.parent.is_dir():
        raise ValueError(f"cannot write {path}: the folder {path.parent} does not exist")


def _beside(path: Path, suffix: str) -> Path:
    check_folder(path)
    return path.with_name(f"{path.name[:50]}.{secrets.token_hex(4)}.{suffix}")


@contextmanager
def atomic_file(path: Path) -> Iterator[Target]:
    """A file that replaces `path` when the block ends well. A pipe or device is written directly."""
    direct = path.exists() and not path.is_file()
    partial = path if direct else _beside(path.resolve(), "partial")
    try:
        with partial.open("wb") as file:
            target = Target(file, path)
            yield target
            if direct:
                return
            file.flush()
            os.fsync(file.fileno())
        with suppress(FileNotFoundError):
            shutil.copymode(path, partial)
        partial.replace(target.path.resolve())
    except OSError as error:
        if error.errno and error.filename in (None, str(partial)):
            error.filename = str(path)
        raise
    finally:
        if not direct:
            partial.unlink(missing_ok=True)


@contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """A folder that takes the place of `path` when the block ends well."""
    path = path.resolve()
    partial, old = _beside(path, "partial"), _beside(path, "old")
    partial.mkdir()
    try:
        yield partial
        for written in filter(Path.is_file, partial.rglob("*")):
            with written.open("rb+") as file:
                os.fsync(file.fileno())
        if path.exists():
            path.rename(old)
        partial.rename(path)
    except OSError as error:
        error.filename = error.filename or str(path)
        raise
    finally:
        if old.exists() and not path.exists():
            old.rename(path)
        shutil.rmtree(partial, ignore_errors=True)
        shutil.rmtree(old, ignore_errors=True)
