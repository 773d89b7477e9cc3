from tests.support.sites import cli_cache, model, yard
from tests.support.vendors import vendors

__all__ = ["cli_cache", "model", "vendors", "yard"]
