"""The project's own file: pins, forgetting and consent. It is users' data: add fields; never change or remove one."""

import os
from pathlib import Path
from typing import Literal

import msgspec
from msgspec.structs import replace

from pi_session_memory.errors import SessionError
from pi_session_memory.history.records import Fingerprint, Forgetting


class ProjectPin(msgspec.Struct, rename="camel", frozen=True):
    id: str
    time: float
    text: str
    first_entry_id: str = ""  # if set, it holds only in the session that has this entry, and so in its forks
    session_id: str = ""  # or in this one
    secrets: list[Fingerprint] = []  # of what was masked in it


class Project(msgspec.Struct, rename="camel", frozen=True, kw_only=True):
    schema_version: Literal[1] = 1
    revision: int = 0  # raised whenever what may be shown changes
    folders: list[str] = []  # its worktrees and former places, so that their sessions still count once they are gone
    pins: list[ProjectPin] = []
    forgotten: list[Forgetting] = []
    restored: list[str] = []  # the ids of what `unforget` lifted, since sessions hold copies
    sharing: dict[str, bool] = {}  # by provider: whether it may see what only others have seen


def revised(project: Project, time: float) -> Project:
    """By the clock, so that a file that was lost and begun again repeats no revision that sessions have saved."""
    return replace(project, revision=max(project.revision + 1, round(time * 1000)))


def parse_project(text: str, name: str = "the project's file") -> Project:
    """A file that cannot be read stops all output: going on would bring back what was forgotten."""
    try:
        return msgspec.json.decode(text.lstrip("\ufeff"), type=Project) if text else Project()
    except (ValueError, RecursionError) as error:
        raise SessionError(f"{name} is damaged or of a newer release ({error}); mend it or move it away") from error


def dump_project(project: Project) -> str:
    return msgspec.json.encode(project).decode()


def project_at(folders: set[str]) -> Project:
    """For the command line: all that is forgotten in any project around these folders, and the nearest one's pins."""
    agent = Path(os.environ.get("PI_CODING_AGENT_DIR") or "~/.pi/agent").expanduser()
    real = {Path(os.path.realpath(folder)) for folder in folders if folder and "\0" not in folder}
    around: list[Project] = []
    for file in sorted(agent.glob("pi-session-memory/projects/*.json")):
        project = parse_project(file.read_text("utf-8", "replace") or " ", str(file))  # an empty file is damaged
        if any(folder.is_relative_to(root) for root in project.folders for folder in real):
            around.append(project)
    nearest = max(around, key=lambda project: len(project.folders[0]), default=Project())
    return Project(
        revision=sum(project.revision for project in around),
        pins=nearest.pins,
        forgotten=[forgetting for project in around for forgetting in project.forgotten],
        restored=nearest.restored,
    )
