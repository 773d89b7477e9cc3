"""Deploying a landed change."""

from bobsled.contracts.settings import Argv, Name, Setting, VariableNames


class Deploy(Setting):
    runbook: Name


class Runbook(Setting):
    command: Argv
    credential_env: VariableNames = ()
