"""The README's commands, run in order as a new user would, in this test's home."""

import re
import subprocess

from building import project_facts

from deploy import ROOT

# `./nox` alone would run this test again, and Laya's checkpoint is a large download.
APPENDED = {"./nox": "--list", "./nox -s install -- --local": "--no-laya"}


def test_the_readmes_commands_work(pi, tmp_path):
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    commands = [line.partition(" #")[0].strip() for block in blocks for line in block.splitlines()]
    outputs = []
    for command in commands:
        line = f"{command} {APPENDED.get(command, '')}"
        done = subprocess.run(line, shell=True, cwd=ROOT, capture_output=True, text=True, timeout=900)
        assert done.returncode == 0, (command, done.stderr[-2000:])
        outputs.append(done.stdout)
    demo, sessions, _, recalled = outputs
    assert "Without memory: no\n  With memory: yes\n  With memory, in a new session: yes" in demo
    assert re.findall(r"^\* (\w+)", sessions, re.MULTILINE) == ["lint", "types", "tests"]
    assert "invoices_tenant_number_key" in recalled

    session, _ = project_facts()
    session.compact()
    installed = pi(memory=False, discover=True, python=None, session=session.save(tmp_path))
    assert "FAIL" not in installed.command("/memory doctor")
    assert "ledger_ref" in installed.prompt("Which column was missing when the migration failed?").text


def test_every_link_between_the_pages_leads_somewhere():
    for page in [ROOT / "README.md", ROOT / "CHANGELOG.md", *(ROOT / "docs").glob("*.md")]:
        for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor else [""]
            anchors = [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
            assert anchor in anchors, (page.name, anchor)
