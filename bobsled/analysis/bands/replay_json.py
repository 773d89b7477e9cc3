"""A replay as JSON. Every point may be a signal, so rows are assembled as bytes in arrays, and not as objects."""

import json
from collections.abc import Iterator, Mapping
from functools import cache

import numpy as np
from numpy.typing import NDArray
from pydantic_core import to_json

from bobsled.analysis.bands.evaluation import Evaluation
from bobsled.analysis.bands.track import Floats, Integers
from bobsled.contracts.bands import TIERS

_Texts = NDArray[np.bytes_]
_BATCH = 20_000


@cache
def _clock() -> tuple[_Texts, _Texts]:
    minutes = [b"T%02d:%02d" % divmod(minute, 60) for minute in range(24 * 60)]
    return np.array(minutes), np.array([b":%02d" % second for second in range(60)])


def _times(microseconds: Integers) -> list[_Texts | bytes]:
    """ISO 8601 in pieces, as `datetime.isoformat` spells it. Each day is spelt once."""
    seconds, fraction = np.divmod(microseconds, 10**6)
    days, of_day = np.divmod(seconds, 86400)
    distinct, places = np.unique(days, return_inverse=True)
    dates, (minutes, second) = distinct.astype("datetime64[D]").astype("S10"), _clock()
    pieces: list[_Texts | bytes] = [b'"', dates[places], minutes[of_day // 60], second[of_day % 60]]
    if fraction.any():
        digits = (fraction[:, None] // 10 ** np.arange(6, -1, -1) % 10 + ord("0")).astype(np.uint8)
        digits[:, 0] = ord(".")
        digits[fraction == 0] = 0
        pieces.append(digits.view("S7")[:, 0])
    return [*pieces, b'+00:00"']


def _numbers(values: Floats | Integers) -> list[_Texts | bytes]:
    return [np.array(to_json(values.tolist(), inf_nan_mode="null")[1:-1].split(b","))]


def _words(words: tuple[object, ...], places: Integers) -> list[_Texts | bytes]:
    return [np.array([json.dumps(word).encode() for word in words[: places.max() + 1]])[places]]


def _objects(fields: Mapping[str, list[_Texts | bytes]], count: int) -> bytes:
    """Each object follows a comma."""
    pieces: list[_Texts | bytes] = []
    for key, value in fields.items():
        pieces += [(b',"%s":' if pieces else b',{"%s":') % key.encode(), *value]
    columns = [np.asarray(piece) for piece in (*pieces, b"}")]
    rows = np.empty(count, [("", column.dtype) for column in columns])
    for name, column in zip(rows.dtype.names or (), columns, strict=True):
        rows[name] = column
    return rows.tobytes().replace(b"\0", b"")


def _signals(result: Evaluation, part: slice) -> bytes:
    rows = result.signal_rows[part]
    fields = {"at": _times(result.times[rows]), "value": _numbers(result.values[rows])}
    return _objects(fields | {"tier": _words(TIERS, result.signal_tiers[part])}, len(rows))


def _incidents(result: Evaluation, part: slice) -> bytes:
    found = result.breaches
    fields = {
        "start": _times(found.start[part]),
        "end": _times(found.end[part]),
        "tier": _words(TIERS, found.tier[part]),
        "strength": _numbers(found.strength[part].round(3)),
        "signals": _numbers(found.signals[part]),
        "over_budget": _words((False, True), found.over_budget[part]),
    }
    return _objects(fields, len(found.start[part]))


def summary(result: Evaluation) -> dict[str, object]:
    """`limits` are those at the last point."""
    keys = ("statistic", "center", "lower", "upper")
    limits = {
        track.name: {key: float(last) if np.isfinite(last := getattr(track, key)[-1]) else None for key in keys}
        for track in result.tracks
    }
    return {"rule": result.band.rule, "points": len(result.times), "status": result.status(), "limits": limits}


def replay_json(result: Evaluation) -> Iterator[bytes]:
    yield json.dumps(summary(result))[:-1].encode()
    for key, rows, count in (
        (b"signals", _signals, len(result.signal_rows)),
        (b"incidents", _incidents, len(result.breaches.start)),
    ):
        yield b', "%s": [' % key
        for start in range(0, count, _BATCH):
            yield rows(result, slice(start, start + _BATCH))[0 if start else 1 :]
        yield b"]"
    yield b"}\n"
