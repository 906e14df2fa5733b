"""Taking secrets out of text, without moving any line."""

import re
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from itertools import pairwise

from cimend.logs import patterns

MASK = "[redacted]"

_NAME = r"(?:token|secret|passw(?:or)?d|passphrase|(?:api|access|private|secret|account|signing)[_-]?key)"

# In each, the first group is the secret.
_CERTAIN = (
    r"\b(gh[pousr]_[A-Za-z0-9][A-Za-z0-9_.-]{19,})",  # an App's token may be a long JWT
    r"\b(github_pat_\w{20,})",
    r"\b(gl(?:pat|rt|dt|cbt|ptt)-[\w.-]{20,})",
    r"\b(sk-(?:ant|proj|svcacct|admin|or)-[\w-]{16,}|sk-[A-Za-z0-9]{32,})",
    r"\b([sr]k_(?:live|test)_[A-Za-z0-9]{16,}|whsec_[A-Za-z0-9]{24,})",
    r"\b((?:AKIA|ASIA)[A-Z0-9]{16})\b",
    r"\b(AIza[\w-]{35}|ya29\.[\w.-]{30,})",
    r"\b(xox[abeprs]-[\w-]{10,}|xapp-\d-[\w-]{10,})",
    r"(?:hooks\.slack\.com/(?:services|workflows)|discord(?:app)?\.com/api/webhooks)/([\w/-]{20,})",
    r"\b(npm_[A-Za-z0-9]{30,}|pypi-Ag[\w-]{30,}|hf_[A-Za-z0-9]{30,}|rubygems_[0-9a-f]{40,})",
    r"\b(CCI(?:PAT|PRJ)_\w{30,}|dckr_pat_[\w-]{20,}|hv[sb]\.[\w-]{24,}|do[opr]_v1_[0-9a-f]{60,})",
    r"\b(SG\.[\w-]{20,}\.[\w-]{30,})",
    r"(?:\b|bot)\d{8,10}:(AA[\w-]{30,})",
    r"\b(eyJ[\w-]{8,}\.eyJ[\w-]{8,}(?:\.[\w-]*)?)",
    r"-----BEGIN [A-Z ]*PRIVATE KEY(?: BLOCK)?-----((?:\\[nr]|[ \w+/=:,]|-\w){16,})",  # on one line
)
_LIKELY = (
    r"://[^\s/:@]*:([^\s/]+)@",
    r"://([\w-]{20,})(?::[^\s/]*)?@",  # a token in the place of the user
    r"(?i)\bauthorization[\"']?\]? ?[:=] *[\"']?"
    r"(?:(?:bearer|basic|token|digest|negotiate|apikey) +)?([^\s\"']{6,})",
    r"(?i)\bbearer +([\w.~+/-]{20,}=*)",
    r"(?i)\b(?:set-)?cookie: *([^\s=]+=[^\n\"']{8,})",
    r"(?i)[?&](?:sig|signature|x-amz-signature|x-goog-signature|key|auth)=([\w%+/=.-]{12,})",
    rf"(?i)(?:^|\s)--[\w-]*{_NAME} +[\"']?([^\s\"'-][^\s\"']{{5,}})",
    r"\bcurl\b[^\n]* (?:-u|--user) *[\"']?[^\s:]+:([^\s\"']+)",
    r"\b(?:docker|podman|helm registry) login\b[^\n]* -p *[\"']?([^\s\"']+)",
    rf"(?i){_NAME}s?[\"']? ?(?:=>|=|:) *\"([^\"\n]{{6,}})\"",
    rf"(?i){_NAME}s?[\"']? ?(?:=>|=|:) *'([^'\n]{{6,}})'",
    rf"(?i)(?:{_NAME}|_auth|_pwd|_pass)=([^\s\"'&;=][^\s\"'&;]{{3,}})",
    r"\b[A-Z][A-Z0-9_]*_(?:KEY|PAT|CREDENTIALS)(?:=|: )([\w+/=.-]{16,})",
    rf"(?i){_NAME}(?: = |: +)([^\s\"']{{8,}})",
)
# Names, references and masks that stand where a secret could.
_HARMLESS = re.compile(
    rb"[$%<\[{(*~]|\./|/(?:home|tmp|usr|etc|var|opt|run|root|Users)/"
    rb"|(?:true|false|none|null|nil|bearer|basic|token|undefined|required|invalid|expected|missing|string)\W*$"
    rb"|[A-Za-z_.]+[(\[]|(?:self|this|os|process|secrets|env|config|settings|args)\.",
    re.IGNORECASE,
)
_KEY_EDGE = re.compile(rb"-----(BEGIN|END) [A-Z ]{0,30}PRIVATE KEY(?: BLOCK)?-----")
_KEY_LINE = re.compile(rb"(?:^|[\s\"'|>+-])([A-Za-z0-9+/]{40,}={0,2})(?:\\n)?[\"',\\ ]*$")
_KEY_LAST_LINE = re.compile(rb"(?:^|[\s\"'|>+-])([A-Za-z0-9+/=]+)(?:\\n)?[\"',\\ ]*$")
_KEY_HEADER = re.compile(rb"\s*(?:(?:Proc-Type|DEK-Info|Version|Comment): .*)?$")
_SECRET_VARIABLE = re.compile(r"TOKEN|SECRET|PASSW(?:OR)?D|PASSPHRASE|CREDENTIAL|_KEY$|_PAT$", re.IGNORECASE)
KEY_LINES = 200  # more than any real key has
KEY_LINE_BYTES = 300


@cache
def _compiled() -> tuple[patterns.Pattern, Callable[[bytes], list[int]], list[patterns.Pattern]]:
    each = _CERTAIN + _LIKELY
    anywhere = patterns.compile("(?m)" + "|".join(re.sub(r"(?<!\\)\((?!\?)", "(?:", f"({p})") for p in each))
    return anywhere, patterns.any_of(each), [patterns.compile(pattern) for pattern in each]


def _secrets(line: bytes) -> Iterator[tuple[int, int, bool]]:
    """Where each secret starts and ends, and whether its shape leaves no doubt."""
    _, candidates, each = _compiled()
    for index in candidates(line):
        for match in each[index].finditer(line):
            start, end = match.span(1)
            certain = index < len(_CERTAIN)
            if certain or not _HARMLESS.match(line[start:end][:100]):
                yield start, end, certain


def _redact_line(line: bytes) -> bytes:
    parts, position = [], 0
    for start, end, _ in sorted(_secrets(line)):
        if start >= position:
            parts += [line[position:start], MASK.encode()]
        position = max(position, end)
    return b"".join([*parts, line[position:]])


def redact(data: bytes) -> bytes:
    anywhere = _compiled()[0]
    parts, position = [], 0
    while position < len(data) and (match := anywhere.search(data, position)):
        last = match.span()[1] - 1  # a match may begin with the line break before it
        start = max(data.rfind(b"\n", position, last) + 1, position)
        end = found if (found := data.find(b"\n", last)) >= 0 else len(data)
        parts += [data[position:start], _redact_line(data[start:end]), data[end : end + 1]]
        position = end + 1
    data = b"".join([*parts, data[position:]])
    return _redact_keys(data) if b"PRIVATE KEY" in data else data


def _redact_keys(data: bytes) -> bytes:
    """Work inwards from each edge of a key, since a log may hold only its start or only its end."""
    lines = data.split(b"\n")

    def mask(number: int, shape: re.Pattern[bytes]) -> bool:
        line = lines[number] if 0 <= number < len(lines) else b""
        if found := len(line) < KEY_LINE_BYTES and shape.search(line):
            lines[number] = line[: found.start(1)] + MASK.encode() + line[found.end(1) :]
        return bool(found)

    for edge, line in enumerate(lines):
        if b"PRIVATE KEY" not in line or not (found := _KEY_EDGE.findall(line)):
            continue
        if found[-1] == b"BEGIN":
            number = edge + 1
            while number < min(edge + 5, len(lines)) and _KEY_HEADER.match(lines[number][:KEY_LINE_BYTES]):
                number += 1
            body = number
            while number < edge + KEY_LINES and mask(number, _KEY_LINE):
                number += 1
            if number < len(lines) and (number > body or b" " not in lines[number].strip()):
                mask(number, re.compile(rb"^\s*([A-Za-z0-9+/=]{16,})$"))  # cut off in mid-line
        if found[0] == b"END":
            lines[edge] = re.sub(rb"^(?:\\n|[A-Za-z0-9+/=]){16,}(?=-----END)", MASK.encode(), line)
            number = edge - 1
            number -= mask(number, _KEY_LAST_LINE)
            while number > edge - KEY_LINES and mask(number, _KEY_LINE):
                number -= 1
    return b"\n".join(lines)


def redact_text(text: str) -> str:
    return redact(text.encode(errors="replace")).decode(errors="ignore")


def credentials(source: str) -> set[bytes]:
    """What in a source file can only be a credential."""
    lines = source.encode(errors="replace").split(b"\n")
    tokens = {line[start:end] for line in lines for start, end, certain in _secrets(line) if certain}
    return tokens | {
        after.strip() for line, after in pairwise(lines) if _KEY_EDGE.findall(line) == [b"BEGIN"]
    }


def redact_values(text: str, environment: Mapping[str, str]) -> str:
    """Mask the values of variables that are named like secrets, whatever their shape."""
    values = {value for name, value in environment.items() if _SECRET_VARIABLE.search(name)}
    for value in sorted(values, key=len, reverse=True):
        if len(value) >= 8 and not value.startswith("/"):
            text = text.replace(value, MASK + "\n" * value.count("\n"))
    return text


def may_end_in_key(tail: bytes) -> bool:
    """Whether text that ends so may have a private key that goes on."""
    return b"PRIVATE KEY" in tail or bool(re.search(rb"[A-Za-z0-9+/]{60}", tail[-200:]))
