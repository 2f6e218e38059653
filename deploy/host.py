"""Whether this system has the wheels of onnxruntime and torch, which a local worker needs."""

import platform

from deploy.shell import Stop

_MACOS = (14,)
_GLIBC = (2, 28)


def check_wheels() -> None:
    if lacking := _lacking():
        raise Stop(
            f"onnxruntime and torch have no wheels for {lacking}. A local worker needs macOS 14 or later on Apple "
            "silicon, or Linux with glibc 2.28 or later on x86-64 or ARM64. The appliance needs only podman."
        )


def _lacking() -> str | None:
    system, machine = platform.system(), platform.machine()
    if system == "Darwin":
        if machine != "arm64":
            return "an Intel Mac, or an Intel build of Python"
        release = platform.mac_ver()[0]
        return f"macOS {release}" if _numbers(release) < _MACOS else None
    if system != "Linux" or machine not in ("x86_64", "aarch64"):
        return f"{system} on {machine}"
    library, release = platform.libc_ver()
    if library != "glibc":
        return "Linux without glibc"
    return f"glibc {release}" if _numbers(release) < _GLIBC else None


def _numbers(release: str) -> tuple[int, ...]:
    return tuple(int(part) for part in release.split(".") if part.isdigit())
