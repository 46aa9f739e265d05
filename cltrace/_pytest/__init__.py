"""`pytest --cltrace`. Every run of pytest loads this file, so without the flag it does nothing."""

from __future__ import annotations

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    # Two flags, since one with an optional value would take a path that follows it.
    group = parser.getgroup("cltrace")
    group.addoption(
        "--cltrace",
        dest="cltrace",
        action="store_const",
        const="trace",
        help="Trace OpenCL, and fail each test that has a hazard or an unnoticed failure.",
    )
    group.addoption(
        "--cltrace=debug",
        dest="cltrace",
        action="store_const",
        const="debug",
        help="The same, under all the checks of `cltrace debug`.",
    )


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """A conftest.py may already use OpenCL."""
    if mode := early_config.known_args_namespace.cltrace:
        from cltrace._pytest import tracing

        tracing.start(early_config, debugs=mode == "debug")


def pytest_configure(config: pytest.Config) -> None:
    if mode := config.option.cltrace:
        from cltrace._pytest import plugin, tracing

        if tracing.RUN not in config.stash:  # a conftest.py has loaded this plugin
            tracing.start(config, debugs=mode == "debug")
        config.pluginmanager.register(plugin.Plugin(config, mode == "debug"), "cltrace-session")
