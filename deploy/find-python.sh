#!/bin/sh
# Prints the name of a Python on the PATH that the locked wheels exist for and that can make an environment,
# or says what to install.
range="Python 3.11 to 3.14"
problem="No Python is on the PATH; install $range"
for python in python3.11 python3.12 python3.13 python3.14 python3; do
    version=$("$python" -c 'import sys; print("%d.%d" % sys.version_info[:2])' 2>/dev/null) || continue
    case $version in
    3.1[1-4])
        "$python" -c 'import ensurepip, venv' 2>/dev/null && echo "$python" && exit
        lacking=${lacking:-"Python $version cannot make an environment; on Debian and Ubuntu, install python$version-venv"}
        ;;
    *) problem="$python is Python $version, and the wheels that session memory needs exist only for $range; install one" ;;
    esac
done
echo "${lacking:-$problem}" >&2
exit 1
