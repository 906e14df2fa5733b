"""Commands that reach their server as pasted."""

import subprocess
from pathlib import Path

from cimend.config.command_line import CommandLine, default_data_dir
from cimend.config.settings import Settings


def pasted(command, **variables):
    """What a shell gives cimend: the server's address, and then each argument."""
    script = f'cimend() {{ printf \'%s\\n\' "$CIMEND_URL" "$@"; }}; {command}'
    return subprocess.run(["/bin/sh", "-c", script], env=variables, capture_output=True, text=True).stdout.splitlines()


def test_a_data_folder_is_named_unless_it_is_the_default():
    assert CommandLine.local(Settings(data_dir=str(default_data_dir())))("replay", "f1") == "cimend replay f1"
    command = CommandLine.local(Settings(data_dir="/it's my $data"))
    assert pasted(command("run", "--", "a b")) == ["", "run", "--data-dir", "/it's my $data", "--", "a b"]


def test_a_deployments_command_never_opens_a_local_store():
    known = Settings(url="https://me:secret@ci.example", ledger_url="https://pages.example", data_dir="/var/lib/cimend")
    assert CommandLine.deployed(known)("replay", "f1") == (
        "CIMEND_URL=https://ci.example CIMEND_LEDGER_URL=https://pages.example cimend replay f1"
    )
    unknown = CommandLine.deployed(Settings(data_dir="/var/lib/cimend"))("rebuild")
    assert (pasted(unknown), pasted(unknown, CIMEND_URL="https://ci.example")) == (
        [],
        ["https://ci.example", "rebuild"],
    )


def test_a_hint_repeats_the_options_that_found_the_server():
    here, remote = Settings(data_dir="/data"), Settings(data_dir="/data", url="https://ci.example", api_token="t")
    assert (
        CommandLine.in_this_shell(here, Path("/a.toml"))("rebuild")
        == "cimend rebuild --data-dir /data --config /a.toml"
    )
    assert CommandLine.in_this_shell(remote)("rebuild") == "cimend rebuild"
