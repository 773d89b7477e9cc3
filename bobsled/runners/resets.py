"""When a spent quota comes back, in the ways that providers and CLIs say it. Only a time still to come is believed."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime

from bobsled.runners.answers import parse_object

_FURTHEST = timedelta(days=366)
_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_SPAN = r"(\d+(?:\.\d+)?) ?(ms|s|m|h|d)(?:ec(?:ond)?s?|in(?:ute)?s?|ours?|ays?)?(?![a-z])"
# Anything larger is a moment, and anything smaller a delay.
_EPOCH = 1_000_000_000


def moment(value: object) -> datetime | None:
    """From seconds since 1970, seconds from now, a span such as `6m0s`, or an ISO 8601 or HTTP date."""
    text, now = str(value).strip(), datetime.now(UTC)
    for parse in (_from_number, _from_span, datetime.fromisoformat, parsedate_to_datetime):
        with suppress(ValueError, OverflowError, OSError):
            found = parse(text)
            found = found.astimezone(UTC) if found.tzinfo else found.replace(tzinfo=UTC)
            return found if now + timedelta(seconds=0.1) < found < now + _FURTHEST else None
    return None


def latest(values: Iterable[object]) -> datetime | None:
    return max(filter(None, map(moment, values)), default=None)


def in_reply(headers: Mapping[str, str], body: bytes) -> datetime | None:
    said = {name.lower(): value for name, value in headers.items()}
    error = (parse_object(body.decode(errors="replace")) or {}).get("error")
    error = error if isinstance(error, dict) else {}
    # A reply names the reset of every limit, and only those of the spent ones matter.
    spent = [name for name in said if "reset" in name and said.get(name.replace("reset", "remaining")) == "0"]
    spent += [name.replace("used-percent", "reset-at") for name, used in said.items() if used.startswith("100")]
    if said.get("anthropic-ratelimit-unified-status") == "rejected":
        spent.append("anthropic-ratelimit-unified-reset")
    stated = (
        *(said.get(name) for name in spent if "reset" in name),
        said.get("retry-after"),
        f"{said.get('retry-after-ms')}ms",
        error.get("resets_at"),
        error.get("resets_in_seconds"),
    )
    return latest(stated) or in_message(str(error.get("message")))


def in_message(message: str) -> datetime | None:
    """A clock time is taken as UTC, which is what the CLIs are run in."""
    text = message.lower()
    if found := re.search(rf"(?:again|resets?|retry) (?:in|after) ((?:{_SPAN}(?:,| |and)*)+)", text):
        return moment(found[1].strip(", ").removesuffix(" and"))
    day = r"(?:([a-z]{3}) (\d+)(?:st|nd|rd|th)?,(?: (\d{4}))? )?"
    if not (found := re.search(rf"(?:again at|resets(?: at)?) {day}(\d\d?)(?::(\d\d))? ?([ap]m)", text)):
        return None
    now = datetime.now(UTC)
    month, date, year, hour, minute, half = found.groups()
    written = f"{month or f'{now:%b}'} {date or now.day} {year or now.year} {hour}:{minute or '00'} {half} +0000"
    try:
        # The seconds were cut off, so the end of that minute is the first time that is sure.
        named = datetime.strptime(written, "%b %d %Y %I:%M %p %z") + timedelta(minutes=1)
    except ValueError:
        return None
    return moment(named + timedelta(days=1) if named < now and not month else named)


def _from_number(text: str) -> datetime:
    seconds = float(text)
    return datetime.fromtimestamp(seconds, UTC) if seconds > _EPOCH else datetime.now(UTC) + timedelta(seconds=seconds)


def _from_span(text: str) -> datetime:
    if not re.fullmatch(rf"(?:{_SPAN}(?:,| |and)*)+", text):
        raise ValueError(text)
    seconds = sum(float(count) * _UNITS[unit] for count, unit in re.findall(_SPAN, text))
    return datetime.now(UTC) + timedelta(seconds=seconds)
