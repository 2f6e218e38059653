#!/bin/sh
# add-to-pi.sh [FOLDER]: copies the extension in FOLDER into Pi's agent folder, and installs it from there.
# With no FOLDER, it only checks that this can be done.
set -eu
stop() { echo "$*" >&2; exit 1; }

command -v pi >/dev/null || stop "pi is not on the PATH; install Pi first"
own="${PI_CODING_AGENT_DIR:-$HOME/.pi/agent}"
case $own in "~/"*) own="$HOME/${own#"~/"}" ;; esac
own="$own/pi-session-memory"

# Pi does not start with two extensions that name the same tools. `pi list` shows each source, then its folder.
listed=$(FORCE_COLOR=0 pi list </dev/null)
printf '%s\n' "$listed" | while IFS= read -r line; do
    case $line in
    "    "*)
        folder=${line#"    "}
        [ "$folder" -ef "$own/extension" ] && continue
        grep -Eqs '"name": *"(@sovorn/)?pi-session-memory"' "$folder/package.json" || continue
        case $source in *:*) ;; *) source=$folder ;; esac
        ;;
    "  "*)
        source=${line#"  "}
        source=${source%" (filtered)"}
        case $source in npm:@sovorn/pi-session-memory | npm:@sovorn/pi-session-memory@*) ;; *) continue ;; esac
        ;;
    "Project packages:") scope=" -l" && continue ;;
    *) continue ;;
    esac
    case $source in *[!A-Za-z0-9@:/._-]*) source="'$source'" ;; esac
    stop "Pi has another copy of session memory. Your notes and config stay when you run: pi remove${scope:-} $source"
done

[ $# -gt 0 ] || exit 0
mkdir -p "$own"
rm -rf "$own/extension"
cp -R "$1" "$own/extension"
chmod -R u+w "$own/extension"
pi install "$(cd "$own/extension" && pwd)" </dev/null
