"""A base image laid out like the official Python one, for where no registry is in reach."""

import sys
from pathlib import Path

from deploy import base, image, venvs
from deploy.shell import run, say

TAG = "localhost/pi-session-memory-base:like-official"
# What python:3.11-slim-bookworm holds beside the interpreter. That setuptools names no licence.
_BUNDLED = ("pip==24.0", "setuptools==79.0.1", "wheel==0.45.1")
_CONTAINERFILE = r"""
ARG BASE
FROM ${BASE} AS official
ENV PATH=/usr/local/bin:/usr/local/sbin:/usr/sbin:/usr/bin:/sbin:/bin LANG=C.UTF-8
RUN cp /usr/bin/python3.11 /usr/local/bin/ \
    && rm -rf /usr/local/lib/python3.11 && cp -RL /usr/lib/python3.11 /usr/local/lib/ \
    && dpkg --purge $(dpkg-query -W -f '${db:Status-Status} ${Package}\n' '*python3*' | sed -n 's/^installed //p') \
    && rm -rf /usr/lib/python3* /usr/local/lib/python3.11/EXTERNALLY-MANAGED \
    && find /usr/local -name __pycache__ -prune -exec rm -r {} + \
    && ln -s python3.11 /usr/local/bin/python3 && ln -s python3 /usr/local/bin/python \
    && test ! -e /usr/bin/python3.11 && python -c 'import sys; assert sys.prefix == "/usr/local"'
COPY bundled /usr/local/lib/python3.11/site-packages
CMD ["python3"]
"""


def make(folder: Path) -> str:
    """Debian's interpreter moves to /usr/local, and leaves dpkg's list. podman keeps the image for the next run."""
    if not base.held(TAG):
        say("Making a base that is laid out like the official Python image")
        folder.mkdir()
        base.gather(base.MMDEBSTRAP, folder)
        run(*venvs.pip(sys.executable, "install", "--no-compile", f"--target={folder / 'bundled'}", *_BUNDLED))
        (folder / "Containerfile").write_text(_CONTAINERFILE, "utf-8")
        image.build_stage("official", folder, base.MMDEBSTRAP, f"--tag={TAG}")
    return TAG
