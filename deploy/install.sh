#!/bin/sh
# Installs pi-session-memory from this folder. It needs podman and Pi, and no network.
# --as-default also gives a stand-in image the name that Pi runs.
set -eu
cd "$(dirname "$0")"
stop() { echo "$*" >&2; exit 1; }
case "$*" in "" | --as-default) ;; *) stop "usage: sh install.sh [--as-default]" ;; esac

echo "Checking the files"
if command -v sha256sum >/dev/null; then sums="sha256sum"; else sums="shasum -a 256"; fi
checked=$(LC_ALL=C $sums -c SHA256SUMS 2>&1) || stop "This bundle is damaged; copy it again. $(echo "$checked" | grep -v ': OK$' | head -n 1)"
. ./image.env

command -v podman >/dev/null || stop "podman is not on the PATH; install it first"
host=$(podman info --format '{{.Host.Arch}} {{.Store.GraphDriverName}}') || stop "podman does not answer; on macOS, run: podman machine start"
[ "${host% *}" = "$ARCH" ] || stop "This bundle is for $ARCH, and podman runs on ${host% *}; make the bundle on such a machine"
[ "${host#* }" != vfs ] || stop 'The vfs storage driver copies the image at every start; set driver = "overlay" in containers/storage.conf'
sh add-to-pi.sh

echo "Loading $IMAGE"
podman load --quiet --input "$PWD/image.tar"
[ "$(podman image inspect --format '{{.Id}}' "$IMAGE")" = "$ID" ] || stop "$IMAGE did not load with the id $ID"
[ $# -eq 0 ] || podman tag "$IMAGE" "$DEFAULT"
sh add-to-pi.sh "$PWD/extension"

# shellcheck disable=SC2046 # one argument a line, none with a space
podman $(cat extension/pi-extension/podman-run.args) "$IMAGE" doctor </dev/null
echo "Installed. Start Pi, or /reload, and try /memory."
[ $# -gt 0 ] || [ "$IMAGE" = "$DEFAULT" ] || echo "Pi runs this image only with PI_SESSION_MEMORY_IMAGE=$IMAGE, or after --as-default."
