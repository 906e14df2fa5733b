"""What real tools wrote for a small project, trimmed. Each has a test that fails, and one that passes on a rerun."""

import io
import zipfile
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

from cimend.evidence import files
from cimend.evidence.cleaning import Cleaner

FOLDER = Path(__file__).with_name("real_reports")


def real(name):
    return (FOLDER / name).read_bytes()


def evidence_of(data, **how):
    return Cleaner(**how)(files.parse(io.BytesIO(data)))


def zipped(contents, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", method, compresslevel=1) as archive:
        for name, data in contents.items():
            archive.writestr(name, data)
    return packed.getvalue()


def junit(*cases, suite=""):
    return f"<testsuite {suite}>{''.join(cases)}</testsuite>".encode()


def failing(name, message="it broke", tag="failure"):
    return f'<testcase classname="cart" name="{name}"><{tag} message="{message}"/></testcase>'


def cases_of(name):
    """A report's cases, for the stand-in of a provider that parses reports itself."""

    def listed(case):
        said = next((child for child in case if child.tag in ("failure", "error", "skipped")), None)
        result, message, trace = ("passed", "", "") if said is None else (said.tag, said.get("message"), said.text)
        named = {key: case.get(key) for key in ("classname", "name")}
        return SimpleNamespace(**named, seconds=float(case.get("time")), result=result, message=message, trace=trace)

    return tuple(map(listed, ElementTree.fromstring(real(name)).iter("testcase")))
