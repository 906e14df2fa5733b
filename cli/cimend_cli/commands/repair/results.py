"""Handing a repair's outcome to its readers: files, the log and, on GitHub Actions, the summary and an annotation."""

import shlex
import sys
import tempfile
from pathlib import Path
from textwrap import indent

import msgspec

from cimend.api import job_fixes
from cimend.core.untrusted import block, code, prose
from cimend.events.findings import Location
from cimend.wording.advice import as_markdown
from cimend_cli.commands.repair.first_run import Options
from cimend_cli.commands.repair.outcome import Outcome
from cimend_cli.terminal.job_output import add_to_summary, annotate, printable, say

SUMMARY_CHARACTERS = 100_000  # GitHub takes a megabyte for each step
TERMINAL_LINES = 120


def publish(outcome: Outcome, options: Options, folder: Path | None) -> tuple[dict[str, object], str]:
    """Returns the fields for `--format json`, and the name under which the server looks for the folder."""
    patch_file, id = _write(outcome, folder) if outcome.patch else (None, None)
    _print(outcome, options, patch_file)
    if id:
        say(job_fixes.announcement(id))
    if options.environment.get("GITHUB_ACTIONS"):
        _annotate(outcome)
        add_to_summary(options.environment, _summary(outcome, id))
    if not outcome.proof or not id:
        advice = msgspec.to_builtins(outcome.advice)
        return {"detail": outcome.detail, "advice": advice, "partial_patch": patch_file and str(patch_file)}, ""
    return {
        "fixed": True,
        "patch": str(patch_file),
        "proof": "partial" if outcome.proof.gaps else "full",
        "gaps": msgspec.to_builtins(outcome.proof.gaps),
        "commands": outcome.commands,
        "applied": options.apply,
    }, job_fixes.artifact_name(id)


def _write(outcome: Outcome, folder: Path | None) -> tuple[Path, str | None]:
    # Not even under .git, which some checkers read: the patch has the very lines that they object to.
    folder = folder or Path(tempfile.mkdtemp(prefix="cimend-patch-"))
    folder.mkdir(parents=True, exist_ok=True)
    (file := folder.resolve() / (job_fixes.PATCH_FILE if outcome.proof else "partial.patch")).write_bytes(outcome.patch)
    if not outcome.proof:
        return file, None
    proof = msgspec.json.format(msgspec.json.encode(outcome.proof)) + b"\n"
    (folder / job_fixes.PROOF_FILE).write_bytes(proof)  # last, and it holds the patch's digest
    return file, job_fixes.id_of(proof)


def describe(outcome: Outcome) -> None:
    if not outcome.proof:
        say(f"not fixed. {outcome.detail}")
        for each in outcome.advice:
            say(f"{each.text}\n{indent(each.paste, '    ')}")
        return
    passing = ", ".join(f"`{_one_line(check.command)}`" for check in outcome.proof.checks if check.passed)
    say(f"found a fix in {outcome.seconds:.1f} s: {outcome.proof.summary}\nwith it, this passes: {passing}")
    for gap in outcome.proof.gaps:
        say(f"not proved: {gap.detail}")
    if outcome.commands:
        say(f"to make it yourself: {'; '.join(outcome.commands)}")


def _print(outcome: Outcome, options: Options, patch_file: Path | None) -> None:
    if outcome.patch and sys.stderr.isatty():
        lines = outcome.patch.decode(errors="replace").replace("\r", "").splitlines()
        more = [f"… and {len(lines) - TERMINAL_LINES} more lines"] * (len(lines) > TERMINAL_LINES)
        print("", *map(printable, lines[:TERMINAL_LINES]), *more, "", sep="\n", file=sys.stderr)
    describe(outcome)
    if not outcome.proof:
        if patch_file:
            say(f"tools fixed a part, which is unproved: {patch_file}")
        return
    if options.apply:
        say("the fix is in your working tree, uncommitted")
    elif outcome.applies_here:
        top = "/".join(".." for _ in Path(outcome.directory).parts)  # or git would skip the files outside
        say(f"to take it: git {f'-C {top} ' if top else ''}apply {shlex.quote(str(patch_file))}")
    else:
        say(f"the check has itself changed these files; the whole fix, for a fresh checkout, is {patch_file}")


def _annotate(outcome: Outcome) -> None:
    title = "cimend has a fix, in this job's summary" if outcome.proof else "cimend could not fix this"
    place = outcome.place or Location("")
    annotate(outcome.headline, title=title, file=place.path, line=place.line)


def _summary(outcome: Outcome, id: str | None) -> str:
    check = code(_one_line(outcome.command), 150)
    parts = [f"### cimend {'has a fix for' if outcome.proof else 'could not fix'} {check}"]
    parts.append(block(outcome.headline))
    if not outcome.proof:
        parts += [*map(as_markdown, outcome.advice), f"Why not: {prose(outcome.detail)}"]
        parts += ["Tools fixed a part. This patch is unproved, since the check still fails with it:"] * bool(
            outcome.patch
        )
    else:
        passing = ", ".join(code(_one_line(each.command), 150) for each in outcome.proof.checks if each.passed)
        parts.append(f"With this change, {passing} passed in this job.")
        parts += [f"**Not proved:** {code(gap.detail)}" for gap in outcome.proof.gaps]
        if outcome.commands:
            parts += ["To make it, run this at the top of the repository:", block("\n".join(outcome.commands), "sh")]
        artifact = code(job_fixes.artifact_name(id or ""))
        parts.append(f"To apply the patch, download the artifact {artifact} and run `git apply fix.patch`.")
    if outcome.patch:
        parts.append(block(outcome.patch.decode(errors="replace"), "diff", SUMMARY_CHARACTERS))
    return "\n\n".join(parts)


def _one_line(script: str) -> str:
    return "; ".join(filter(None, map(str.strip, script.replace("\\\n", " ").splitlines())))
