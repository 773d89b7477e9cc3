from tests.support.sites import yard

__all__ = ["yard"]
