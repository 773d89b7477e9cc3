"""The chain's head, kept outside the database, because a chain cannot show that its tail was cut."""

import os
from pathlib import Path

from pydantic import ValidationError

from bobsled.contracts.evidence import LedgerHead

_WIDTH = 256


def read_head(path: Path) -> LedgerHead | None:
    try:
        return LedgerHead.model_validate_json(path.read_bytes())
    except (FileNotFoundError, ValidationError):
        return None


def write_head(path: Path, head: LedgerHead, *, durable: bool = False) -> None:
    """Overwrite in place, within one sector. A head that lags after a power cut is harmless."""
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT, 0o600)
    try:
        os.write(descriptor, f"{head.model_dump_json():<{_WIDTH - 1}}\n".encode())
        if durable:
            os.ftruncate(descriptor, _WIDTH)
            os.fsync(descriptor)
    finally:
        os.close(descriptor)
