"""The help and the environment file say what the exporter really takes."""

import re

from click.testing import CliRunner

from cltrace_exporter.main import main
from tests.service.shipped import SYSTEMD, UNIT, environment_of

OPTIONS = {option.envvar: option for option in main.params if option.envvar}


def default_of(option):
    """As the command would use it; None where it is worked out at the start."""
    return option.default if isinstance(option.default, str | int | float) else None


def same(text, value):
    return float(text) == value if type(value) in (int, float) else text == str(value).lower()


def test_the_help_describes_every_flag_with_the_variable_that_the_manual_promises():
    printed = CliRunner().invoke(main, ["--help"], terminal_width=1000).output
    for option in main.params:
        flag = option.opts[0]
        if flag != "--version":
            variable = "CLTRACE_" + re.sub(r"\W", "_", flag.removeprefix("--")).upper()
            assert f"{option.help}  [env var: {variable}" in printed


def test_the_environment_file_names_real_variables_and_defaults():
    defaults, examples = (
        dict(re.findall(r"^#(CLTRACE_\w+)=(.*)", part, re.M))
        for part in (SYSTEMD / "exporter.env").read_text().split("# Examples.")
    )
    in_unit = {name for name in environment_of(UNIT) if name.startswith("CLTRACE_")}
    assert {*defaults, *examples, *in_unit} == OPTIONS.keys()
    for variable, text in defaults.items():
        assert same(text, default_of(OPTIONS[variable])), variable
