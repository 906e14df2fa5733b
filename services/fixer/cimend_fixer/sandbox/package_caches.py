"""Where package managers keep what they download, so that a check can find its tools there with no network."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from urllib.parse import quote

from cimend.commands.script import commands_of
from cimend.events.ci import Check

# Each entry uses the first of its alternatives whose variable is set. The folders are listed one by one, since the
# folders beside them hold tokens and logs.
CACHES = (
    *("$UV_CACHE_DIR $CACHE/uv", "$PIP_CACHE_DIR $CACHE/pip", "$CACHE/pypoetry", "$CACHE/pipx", "$CACHE/hatch"),
    *("$PRE_COMMIT_HOME $CACHE/pre-commit", "$PREK_HOME $CACHE/prek", "$CACHE/pyright-python", "$CACHE/virtualenv"),
    *("$DATA/virtualenv", "$DATA/hatch/env", "$DATA/uv/tools", "$HOME/.local/pipx/.cache"),
    *("$npm_config_cache/_cacache $HOME/.npm/_cacache", "$npm_config_cache/_npx $HOME/.npm/_npx"),
    *("$COREPACK_HOME $CACHE/node/corepack", "$CACHE/pnpm", "$DATA/pnpm/store", "$CACHE/yarn", "$HOME/.yarn/berry"),
    *("$CARGO_HOME/registry $HOME/.cargo/registry", "$CARGO_HOME/git $HOME/.cargo/git", "$HOME/.bun/install/cache"),
    *("$GOMODCACHE $GOPATH/pkg/mod $HOME/go/pkg/mod", "$GOCACHE $CACHE/go-build", "$DATA/gem", "$HOME/.gem/ruby"),
    *("$HOME/.m2/repository", "$HOME/.m2/wrapper", "$HOME/.gradle/caches", "$HOME/.gradle/wrapper"),
    "$HOME/.nuget/packages",
)


def places(environment: Mapping[str, str]) -> Iterator[Path]:
    home = environment["HOME"]
    known = {
        "CACHE": environment.get("XDG_CACHE_HOME") or f"{home}/.cache",
        "DATA": environment.get("XDG_DATA_HOME") or f"{home}/.local/share",
    }
    for alternatives in CACHES:
        for variable, _, rest in (alternative[1:].partition("/") for alternative in alternatives.split()):
            if (folder := known.get(variable) or environment.get(variable, "")).startswith("/"):
                if not Path(home).is_relative_to(place := Path(folder, rest)):
                    yield place
                break


def offline(environment: Mapping[str, str]) -> dict[str, str]:
    """Returns the variables that make package managers use their caches instead of waiting for the network."""
    gopath = environment.get("GOPATH", "").partition(":")[0] or f"{environment.get('HOME', '')}/go"
    modules = environment.get("GOMODCACHE") or f"{gopath}/pkg/mod"
    return {
        "UV_OFFLINE": "1",
        "PIP_RETRIES": "0",
        "npm_config_offline": "true",
        "CARGO_NET_OFFLINE": "true",
        # Go resolves a module missing from go.mod only through a proxy. Its cache works as one, and is already
        # verified.
        "GOPROXY": f"file://{quote(os.fsencode(modules))}/cache/download,off",
        "GONOSUMDB": "*",
    }


def offline_command(check: Check) -> str:
    """Adds -R to calls of nox, which deletes its environments on every run and has no variable to prevent that."""
    command = check.command
    for process in commands_of(check) if "nox" in command else ():
        if process.call.program == "nox" and process.written:
            program, *arguments = (process.written[word] for word in process.argv[process.call.position :])
            call = re.escape(program) + "".join(rf"\s+{re.escape(word)}" for word in arguments)
            command = re.sub(rf"(?<![\w.-])(?={call}){re.escape(program)}", r"\g<0> -R", command, count=1)
    return command


def write_settings(home: Path, registry_settings: Mapping[str, str], seen_as: str) -> None:
    """Give the sandbox's home the package managers' settings."""
    # Left to itself, pnpm makes a store beside the project when the home is on another mount, and checks then find it.
    store = f"{seen_as}/.local/share/pnpm/store"
    files = {".config/pnpm/rc": f"store-dir={store}\n", ".config/pnpm/config.yaml": f'storeDir: "{store}"\n'}
    for name, text in {**files, **registry_settings}.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(text, "utf-8")
