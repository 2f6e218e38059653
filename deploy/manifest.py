"""Runs inside the image's build: adds every Python and Debian package, with its licence, to the pins on stdin."""

import json
import re
import site
import subprocess
import sys
from importlib import metadata
from pathlib import Path

SEE_TEXT = "see its text"


def licence(package: metadata.PackageMetadata) -> str:
    """The shortest full statement that the package makes. Some paste the whole text, and some only name its file."""
    classifiers = [line.split(" :: ")[-1] for line in package.get_all("Classifier", []) if line.startswith("License")]
    stated = [*package.get_all("License-Expression", []), ", ".join(classifiers), *package.get_all("License", [])]
    unnamed = SEE_TEXT if "License-File" in package else "not stated"
    return next((text.strip().splitlines()[0] for text in stated if text.strip()), unnamed)


def python_packages() -> list[dict[str, object]]:
    folders = site.getsitepackages([sys.prefix, sys.base_prefix])  # the base image may bring its own
    return [
        {
            "name": package.name,
            "version": package.version,
            "licence": licence(package.metadata),
            "texts": [
                str(file.locate()) for file in package.files or () if re.match("LICEN[CS]E|COPYING|NOTICE", file.name)
            ],
        }
        for package in sorted(metadata.distributions(path=folders), key=lambda package: package.name.lower())
    ]


def debian_packages() -> list[dict[str, object]]:
    packages: list[dict[str, object]] = []
    for line in subprocess.check_output(["dpkg-query", "-W", "-f", r"${Package} ${Version}\n"], text=True).splitlines():
        name, version = line.split()
        path = Path("/usr/share/doc", name, "copyright")
        text = path.read_text("utf-8", "replace") if path.exists() else ""
        names = ", ".join(sorted(set(re.findall(r"^License: *(\S.*)$", text, re.MULTILINE))))
        packages.append({"name": name, "version": version, "licence": names or SEE_TEXT, "texts": [str(path)]})
    return packages


if __name__ == "__main__":
    interpreter = {"version": sys.version.split()[0], "licence": "PSF-2.0"}
    found = {"interpreter": interpreter, "python": python_packages(), "debian": debian_packages()}
    json.dump({**json.load(sys.stdin), **found}, sys.stdout, indent=2)
