from tests.support.sites import yard
from tests.support.vendors import vendors

__all__ = ["vendors", "yard"]
