from tests.analysis.conftest import data, reference

__all__ = ["data", "reference"]
