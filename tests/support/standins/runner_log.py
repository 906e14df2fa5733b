"""The lines that the Actions runner prints for a step."""


def _section(title, values):
    return [f"{title}:", *(f"  {name}: {value}" for name, value in values.items())] if values else []


def uses(action, output="", **inputs):
    given = {name.replace("_", "-"): value for name, value in inputs.items()}
    return [f"##[group]Run {action}", *_section("with", given), "##[endgroup]", *output.splitlines()]


def run(script, output="", shell="/usr/bin/bash -e {0}", env=None):
    lines = script.strip().splitlines()
    echo = [*(f"\x1b[36;1m{line}\x1b[0m" for line in lines), f"shell: {shell}", *_section("env", env)]
    return [f"##[group]Run {lines[0]}", *echo, "##[endgroup]", *output.splitlines()]


def checkout(commit, subject="A commit", action="actions/checkout@v5"):
    said = ["##[group]Checking out the ref", f"HEAD is now at {commit[:7]} {subject}", "##[endgroup]"]
    return uses(action, "\n".join([*said, "[command]/usr/bin/git log -1 --format=%H", commit]), fetch_depth=1)


def upload(artifact, path="out"):
    said = f"Final size is {artifact['size_in_bytes']} bytes. Artifact ID is {artifact['id']}"
    output = f"Artifact {artifact['name']} has been successfully uploaded! {said}"
    return uses("actions/upload-artifact@v4", output, name=artifact["name"], path=path)
