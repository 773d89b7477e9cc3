"""Every event that the ledger holds. A type's name is permanent; a changed shape takes a new `version`."""

from bobsled.contracts.events.envelope import SYSTEM as SYSTEM
from bobsled.contracts.events.envelope import Event as Event
from bobsled.contracts.events.envelope import Journalled as Journalled
from bobsled.contracts.events.envelope import Payload as Payload
from bobsled.contracts.events.of_changes import *  # noqa: F403
from bobsled.contracts.events.of_the_plane import *  # noqa: F403

PAYLOADS: dict[tuple[str, int], type[Payload]] = {
    (kind.type, kind.version): kind
    for kind in (*Payload.__subclasses__(), *Journalled.__subclasses__())
    if kind is not Journalled
}
