from tests.support.sites import cli_cache, model, yard

__all__ = ["cli_cache", "model", "yard"]
