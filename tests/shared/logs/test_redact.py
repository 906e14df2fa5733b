import base64
import hashlib

import pytest

from cimend.logs import text
from cimend.logs.redact import redact_text, redact_values

# Made here, so that no scanner takes this file for a leak.
BODY = "a1B2c3D4e5" * 4
KEY = [base64.b64encode(hashlib.sha384(bytes([n])).digest()).decode() for n in range(6)]
BEGIN, END = (f"-----{edge} RSA PRIVATE" + " KEY-----" for edge in ("BEGIN", "END"))


@pytest.mark.parametrize(
    "line",
    [
        *(f"using {prefix}{BODY}" for prefix in ("ghp_", "github_pat_", "glpat-", "sk-ant-", "xoxb-", "npm_", "hf_")),
        f"ghs_123456_eyJ{BODY}.eyJ{BODY}.{BODY}",
        f"session eyJ{BODY}.eyJ{BODY}.{BODY}",
        f"cloning https://bot:{BODY}@example.com/shop.git",
        f"postgres://shop:p@{BODY}@db/shop",
        f"https://{BODY}@example.com/shop.git",
        f"> Authorization: Bearer {BODY}",
        f'{{"authorization": "Basic {BODY}=="}}',
        f'{{\\"client_secret\\":\\"{BODY}\\"}}',
        f"<password>{BODY}</password>",
        f"Server=h;Pwd={BODY};",
        f'{{"auth": "{BODY}"}}',
        f"mysql -uroot -p{BODY} shop",
        f"sshpass -p {BODY} ssh shop",
        f"DB_PASSWORD=$up{BODY}",
        f"postgres://shop:%40{BODY}@db/shop",
        f"SECRET_KEY_BASE={BODY}",
        f"x%3Dghp_{BODY}",
        f"X-Api-Key: {BODY}",
        f"export AWS_SECRET_ACCESS_KEY={BODY}",
        f'"password": "my {BODY}"',
        f"deploy --token {BODY}",
        f"curl -u bot:{BODY} example.com",
        f"//example.com/:_authToken={BODY}",
        f"GET /log?X-Amz-Signature={BODY}&x=1",
        f'"private_key": "{BEGIN}\\n{BODY}\\n{END}\\n"',
    ],
)
def test_a_secret_is_masked_and_the_line_stays(line):
    before, masked, after = redact_text(f"before\n{line}\nafter").split("\n")
    assert (before, after) == ("before", "after")
    assert "[redacted]" in masked
    assert BODY[:10] not in masked


def test_colours_cannot_hide_a_secret():
    assert text.clean(f"ghp_{BODY[:9]}\x1b[1m{BODY[9:]}".encode()).data == b"[redacted]"


@pytest.mark.parametrize(
    "lines",
    [
        [BEGIN, *KEY, "c2hvcnQ=", END],
        [BEGIN, "Proc-Type: 4,ENCRYPTED", "", *KEY, END],
        [BEGIN, *KEY, KEY[0][:20]],
        [*KEY, "c2hvcnQ=", END],
        [f"web-1  | {line}" for line in (BEGIN, *KEY, END)],
        [f'{{"log":"{line}\\n","stream":"stdout"}}' for line in (BEGIN, *KEY, "c2hvcnQ=", END)],
        [f"web-1  | {line}" for line in (BEGIN, "Proc-Type: 4,ENCRYPTED", "", *KEY)],
    ],
    ids=[
        "whole",
        "encrypted",
        "cut off at the end",
        "cut off at the start",
        "prefixed",
        "in JSON",
        "prefixed and cut off",
    ],
)
@pytest.mark.parametrize("padding", [0, text.BLOCK_BYTES - 150])
def test_a_private_key_is_masked_wherever_it_falls(lines, padding):
    log = text.clean("\n".join(["." * padding, *lines, "error: it broke"]).encode())
    assert not [line for line in (*KEY, "c2hvcnQ=") if line[:8].encode() in log.data]
    assert log.text(len(lines) + 2) == "error: it broke"


@pytest.mark.parametrize(
    "line",
    [
        "SyntaxError: Unexpected token: punc",
        "failed to get secret: connection refused",
        "oauth token: unexpected status: 401",
        "http://localhost:8080?email=a@b.c",
        "token = get_token(user)",
        "GITHUB_TOKEN: ***",
        "password=$DB_PASSWORD",
        "tests/test_auth.py::test_token_expires PASSED",
        "HEAD is now at 4b825dc642cb6eb9a060e54bf8d69288fbee4904",
        "https://example.com:8080/@scope/package",
        "src/token.py:12: error: Incompatible types",
    ],
)
def test_what_is_no_secret_stays(line):
    assert redact_text(line) == line


def test_the_values_of_secret_variables_are_masked_whatever_their_shape():
    environment = {"DB_PASSWORD": "correct horse", "SHOP": "teashop!", "SSH_KEY": "/home/shop/key"}
    assert redact_values("correct horse teashop! /home/shop/key", environment) == "[redacted] teashop! /home/shop/key"
