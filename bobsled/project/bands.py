"""Loading `.bobsled/bands.yaml`."""

from collections.abc import Collection

from bobsled.contracts.bands import RULES, Band, BandsFile
from bobsled.decoding import decoded
from bobsled.errors import InvalidInput
from bobsled.project.snapshot import BANDS_PATH, MISNAMED_BANDS, Snapshot
from bobsled.project.yaml_text import YamlText, texts


def load_bands(data: bytes, runbooks: Collection[str] | None = None) -> dict[str, Band]:
    """With `runbooks`, a band may name only those."""
    yaml = YamlText(BANDS_PATH, decoded(BANDS_PATH, data))
    for place, text in texts(yaml.data):
        if "${" in text:
            raise yaml.error(place, "variables are not filled in here. Write the value itself.")
    bands = yaml.validate(BandsFile, yaml.data or {}).bands
    for name, band in bands.items():
        if name.lower() in RULES:
            raise yaml.error(("bands", name), "this is the name of a rule. Name the band for what it watches.")
        if runbooks is not None and band.runbook and band.runbook.name not in runbooks:
            problem = f"the config has no runbook {band.runbook.name}. Add it under `runbooks`, or name another."
            raise yaml.error(("bands", name, "runbook"), problem)
    return bands


def bands_of(snapshot: Snapshot, runbooks: Collection[str] | None = None) -> dict[str, Band]:
    if MISNAMED_BANDS in snapshot.files:
        raise InvalidInput("config", f"{MISNAMED_BANDS} would not be read. Put its bands in {BANDS_PATH}.")
    return load_bands(snapshot.files.get(BANDS_PATH, b""), runbooks)
