"""Runs a command under a Docker seccomp profile: `confined.py PROFILE COMMAND...`."""

import json
import os
import sys
from pathlib import Path

import pyseccomp

profile = json.loads(Path(sys.argv[1]).read_text())
assert profile["defaultAction"] == "SCMP_ACT_ALLOW"
rules = pyseccomp.SyscallFilter(pyseccomp.ALLOW)
for rule in profile["syscalls"]:
    assert rule["action"] == "SCMP_ACT_ERRNO"
    tests = [
        pyseccomp.Arg(a["index"], getattr(pyseccomp, a["op"].removeprefix("SCMP_CMP_")), a["value"])
        for a in rule.get("args", ())
    ]
    for name in rule["names"]:
        rules.add_rule(pyseccomp.ERRNO(rule["errnoRet"]), name, *tests)
rules.load()
os.execv(sys.argv[2], sys.argv[2:])
