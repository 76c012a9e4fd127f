"""Writes a file whole or not at all."""

import os
import secrets
import shutil
from pathlib import Path

from farm.model.errors import InputError


def write_atomically(path: Path, content: str | bytes) -> None:
    """Replaces `path`, making its folder if need be. Text is written as UTF-8, line ends untouched."""
    data = content.encode() if isinstance(content, str) else content
    try:
        # A rename would replace a pipe, or the file that the output is redirected to, and not write to it.
        if path == Path("/dev/stdout") or (path.exists() and not path.is_file()):
            with path.open("ab") as stream:
                stream.write(data)
            return
        target = path.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(f".{secrets.token_hex(8)}.tmp")
        try:
            with draft.open("wb") as file:
                if target.exists():
                    shutil.copymode(target, draft)
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror}") from error
