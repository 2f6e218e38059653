"""Changes to a project's boundaries: which providers may see its text, and which folders count as its own."""

from msgspec.structs import replace

from pi_session_memory.history.project import Project
from pi_session_memory.memory.pins import Change


def share(project: Project, provider: str, *, allowed: bool) -> Change:
    narrows = project.sharing.get(provider, False) and not allowed
    project = replace(project, sharing=project.sharing | {provider: allowed}, revision=project.revision + narrows)
    if allowed:
        return Change(project, f"{provider} may now see text from all of this project's sessions.")
    return Change(
        project, f"From other sessions, {provider} sees only what it has seen before. /memory share on changes that."
    )


def link(project: Project, folder: str, other: Project) -> Change:
    """Take over the sessions that ran in `folder`, and the `other` file that the project had there."""
    pins = {pin.id: pin for pin in (*other.pins, *project.pins)}
    forgotten = {gone.id: gone for gone in (*other.forgotten, *project.forgotten)}
    linked = Project(
        revision=max(project.revision, other.revision) + 1 if other.revision else project.revision,
        folders=list(dict.fromkeys([*project.folders, folder, *other.folders])),
        pins=list(pins.values()),
        forgotten=list(forgotten.values()),
        restored=[id for id in dict.fromkeys([*other.restored, *project.restored]) if id not in forgotten],
        sharing=other.sharing | project.sharing,
    )
    return Change(linked, f"The sessions, pins and forgetting of {folder} now belong to this project.")
