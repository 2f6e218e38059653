"""Passwords on command lines, where only the program says what a short flag or an argument means."""

import re
from collections.abc import Iterator

from pi_session_memory.text.masking.places import cookie_secrets
from pi_session_memory.text.masking.search import Patterns
from pi_session_memory.text.masking.values import (
    Value,
    is_placeholder,
    line_after,
    looks_chosen,
    quoted_at,
    span_of,
    value_at,
)
from pi_session_memory.text.sentences import Span

_REACH = 400  # how far a flag may be from its program
_MYSQL = r"mysql\w*|mariadb[\w-]*"
_PASSWORD_FLAGS = {
    "-p": r"sshpass|mongo(?:sh|dump|restore|export|import|stat)?|login|cypher-shell|cqlsh|7za?|unrar|rar|couchbase-cli",
    "-P": r"sqlcmd|bcp|isql|osql|tsql|zip|unzip|mosquitto_[ps]ub|ipmitool",
    "-a": r"redis-cli|valkey-cli|redis-benchmark",
    "-w": r"ldap[a-z]+|add-(?:generic|internet)-password",
    "-k": r"openssl",
    "-N": r"ssh-keygen",
    "-c": r"snmp[a-z]+",
    "-A": r"snmp[a-z]+",
}
_PAIR_FLAGS = r"curl|https?|xh|smbclient|rpcclient|lftp|ab"
_FLAG = re.compile(r" (-[pPawkNcAuUb]|--(?:proxy-)?user(?=[ =])|--cookie(?=[ =])|-[sSfLkiv]{1,4}u(?= ))")
_COMMAND_END = re.compile(r" \|\|? | && |; ")
_USER_FLAG = re.compile(r" (?:-[uU]|--user(?:name)?)[ =]")
_USER = re.compile(r"""[ =]?["']?([^\s:%,"']{0,100})[:%,]""")
_PIPE = re.compile(
    r"""(?:echo|printf)[ ](?:-[ne][ ]|["']%s(?:\\n)?["'][ ])?(?=\S[^\n]{0,200}?[ ]?\|[ ]?[^\n|]{0,200}?
    (?:(?P<pair>chpasswd)|-stdin|sudo[ ]-S|passwd\b|--with-token|secrets?[ ](?:create|set|put)|kinit
      |--passphrase-fd))""",
    re.VERBOSE,
)
_POSITIONAL = Patterns(  # each ends where the password starts
    {
        "htpasswd ": r"""htpasswd[ ](?:-\w{1,8}[ ]){0,3}?-(?=\w{0,8}b)(?:(?=\w{0,8}n)\w{1,8}[ ]
            |\w{1,8}[ ](?:-\w{1,8}[ ]){0,3}[^\s-]\S{0,200}[ ])\S{1,80}[ ]""",
        "rabbitmqctl ": r"rabbitmqctl[ ](?:add_user|change_password|authenticate_user)[ ]\S{1,80}[ ]",
        "wpa_passphrase ": r"""wpa_passphrase[ ](?:"[^"\n]{1,40}"|\S{1,40})[ ]""",
        "net user ": r"net[ ]user[ ]\S{1,40}[ ](?!/)",
        "mc alias set": r"mc[ ]alias[ ]set[ ]\S{1,40}[ ]\S{1,200}[ ]\S{1,80}[ ]",
        "vault ": r"vault[ ](?:login|operator[ ]unseal)[ ](?!-)",
        "sudo -S": r"sudo[ ]-S[ ][^\n<]{0,200}<<<[ ]?",
        "ACL SETUSER": r"SETUSER[ ]\S{1,60}[ ][^\n>]{0,100}>",
        " /p:": r"[ ]/p:(?![A-Z]\w{1,60}=)",
        " secret ": r"[ ]secret[ ][05-9][ ]",
    }
)


def command_secrets(text: str) -> Iterator[Span]:
    if " " not in text:
        return
    for flag in _FLAG.finditer(text):
        yield from _flag_value(text, flag)
    if "|" in text and ("echo " in text or "printf " in text):
        for pipe in _PIPE.finditer(text):
            user = _USER.match(text, pipe.end()) if pipe["pair"] else None
            yield from _argument(text, value_at(text, user.end() if user else pipe.end()))
    for found in _POSITIONAL.find(text):
        value = value_at(text, found.end())
        if value and (looks_chosen(value.text) or not line_after(text, value.end).strip("\"' ")):
            yield from _argument(text, value)


def _flag_value(text: str, found: re.Match[str]) -> Iterator[Span]:
    flag, at = found[1], found.end()
    before = text[max(0, found.start() - _REACH) : found.start()]
    command = _COMMAND_END.split(before.replace("\\\n", " ").rpartition("\n")[2])[-1]
    spaced = text.startswith((" ", "="), at)
    if flag in ("-b", "--cookie"):
        if _runs("curl", command):
            yield from cookie_secrets(text, at + 1 + text.startswith(("'", '"'), at + 1))[1]
    elif flag not in _PASSWORD_FLAGS or (flag in ("-a", "-A") and _runs(_PAIR_FLAGS, command)):
        if (user := _USER.match(text, at)) and _runs(_PAIR_FLAGS, command):
            quoted = quoted_at(text, user.start(1) - 1)
            value = (
                Value(user.end(), quoted.end, text[user.end() : quoted.end], True)
                if quoted
                else value_at(text, user.end())
            )
            if looks_chosen(user[1]) and len(user[1]) >= 20 and not (value and len(value.text) > 1):
                yield user.span(1)  # a key given as the user's name
            else:
                yield from _argument(text, value)
    elif flag == "-p" and not spaced and _runs(_MYSQL, command):
        yield from _argument(text, value_at(text, at))
    elif value := value_at(text, at + spaced):
        if _runs(_PASSWORD_FLAGS[flag], command) and not (flag == "-p" and _is_port(command, value)):
            yield from _argument(text, value)
        elif flag in ("-p", "-P") and spaced and looks_chosen(value.text) and not _is_port(command, value):
            # For a program that is not listed, a user's name on the same line is the evidence.
            names_user = _USER_FLAG.search(command + line_after(text, value.end))
            if names_user and "=" not in value.text[:-2]:
                yield from _argument(text, value)


def _runs(programs: str, command: str) -> bool:
    return re.search(rf"\b(?:{programs})(?:\.exe)?(?![^ ])", command) is not None


def _is_port(command: str, value: Value) -> bool:
    return re.fullmatch(r"\d{2,5}|[\d.:]+:\d+(?:/\w+)?", value.text) is not None and not command.endswith("sshpass")


def _argument(text: str, value: Value | None) -> Iterator[Span]:
    if value and not is_placeholder(value.text) and (value.quoted or not re.fullmatch(r"--?[a-z-]+", value.text)):
        yield span_of(text, value)
