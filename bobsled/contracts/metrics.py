"""Measurements, and where they come from."""

from bobsled.contracts.settings import Setting, VariableNames


class MetricSource(Setting):
    credential_env: VariableNames = ()
