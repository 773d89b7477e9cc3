"""The record base class, canonical JSON and the digest."""

import hashlib
import json
from typing import Any, Self

from pydantic import BaseModel, ConfigDict
from pydantic_core import to_jsonable_python


class Record(BaseModel):
    """An immutable value with no unknown fields and no coercion."""

    model_config = ConfigDict(frozen=True, strict=True, extra="forbid", defer_build=True)

    def but(self, **changes: Any) -> Self:
        """A copy with some fields replaced."""
        return self.model_copy(update=changes)


def canonical_json(value: object) -> str:
    """The one spelling of a value that is hashed and stored: sorted keys, compact."""
    return json.dumps(to_jsonable_python(value), sort_keys=True, separators=(",", ":"), allow_nan=False)


def digest_bytes(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def digest(value: object) -> str:
    """SHA-256 of a value's canonical JSON, in lower-case hex."""
    return digest_bytes(canonical_json(value).encode())
