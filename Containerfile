# `./nox -s image` gathers an inputs folder and builds this from it, with no network.
# Both profiles take this same path. What changes most often comes last.
ARG BASE

FROM ${BASE} AS runtime
ENV PATH=/opt/venv/bin:/usr/local/bin:/usr/bin:/bin \
    PYTHONDONTWRITEBYTECODE=1 \
    HF_HUB_OFFLINE=1
# pip runs from its own locked wheel, and stays out of the image.
ARG INSTALL="pip --isolated install --quiet --no-index --no-deps --require-hashes --no-compile --no-cache-dir"
# Bytecode that holds no file times is the same in every build. The root is read-only, so none can be written later.
ARG COMPILE="compileall -qq -f --invalidation-mode unchecked-hash"
# What only `setup` and stock Laya import gets no bytecode, which saves 150 MB.
ARG UNCOMPILED="/(tests?|idlelib|transformers|sympy|networkx|scipy|sklearn|torch/(_dynamo|_inductor))/"

# The lock is copied, not mounted, so that the layer cache sees the hashes of the wheels.
# As pip does, we pass over files that do not compile: torch ships some for later Pythons.
COPY --chmod=644 wheels/requirements.txt /opt/pi-session-memory/requirements.txt
RUN --mount=type=bind,source=wheels,target=/mnt \
    python3.11 -m venv --without-pip /opt/venv \
    && PYTHONPATH="$(echo /mnt/pip-*.whl)" python -m $INSTALL --find-links /mnt \
        -r /opt/pi-session-memory/requirements.txt \
    && cd /opt/venv/lib/python3.11/site-packages \
    && rm -rf pip pip-* /opt/venv/bin/pip* torch/include torch/test \
    && find scipy sklearn -name tests -prune -exec rm -r {} + \
    && find torch/bin -type f ! -name torch_shm_manager -delete \
    && echo /opt/pi-session-memory/app > pi-session-memory.pth \
    && library="$(python -c 'import os; print(os.path.dirname(os.__file__))')" \
    && { python -m $COMPILE -x "$UNCOMPILED" "$PWD" "$library" || true; }

COPY --chmod=755 laya /opt/pi-session-memory/laya
RUN --mount=type=bind,source=wheels,target=/mnt \
    export PYTHONPATH="$(echo /mnt/pip-*.whl)" \
    && python -m $INSTALL --find-links /opt/pi-session-memory/laya -r /opt/pi-session-memory/laya/requirements.txt \
    && python -m pip check \
    && python -m $COMPILE /opt/venv/lib/python3.11/site-packages/laya

ENV HOME=/tmp \
    HF_HUB_CACHE=/opt/pi-session-memory/hub \
    PI_SESSION_MEMORY_LAYA_CHECKPOINT=/opt/pi-session-memory/checkpoint \
    PI_SESSION_MEMORY_HOME=/opt/pi-session-memory/home
ENTRYPOINT ["python", "-P", "-m", "pi_session_memory"]
CMD ["--help"]

# Gathering fits the readouts in `runtime`, with these same folders mounted.
FROM runtime AS appliance
COPY --chmod=755 checkpoint /opt/pi-session-memory/checkpoint
COPY --chmod=755 hub /opt/pi-session-memory/hub
COPY --chmod=755 home/readouts /opt/pi-session-memory/home/readouts
COPY --chmod=755 app /opt/pi-session-memory/app
RUN cd /opt/pi-session-memory \
    && python -m compileall -qq --invalidation-mode unchecked-hash app/pi_session_memory \
    && python app/manifest.py < app/pins.json > manifest.json
# The project's named volume is mounted here, and podman gives a new one this owner and mode.
RUN install -d -o 65532 -g 65532 -m 700 /cache
USER 65532:65532

# All that the profiles differ in, apart from files. `podman build --env` and `--label` would write it into every cached
# layer, from where it would reach the other profile's image, and make the id depend on earlier builds.
ARG PI_SESSION_MEMORY_STAND_IN
ARG PI_SESSION_MEMORY_LAYA_CODE
ARG VERSION
ARG SOURCE
ARG PROFILE
ARG PINS
ARG PACKAGES
ENV PI_SESSION_MEMORY_STAND_IN=${PI_SESSION_MEMORY_STAND_IN} \
    PI_SESSION_MEMORY_LAYA_CODE=${PI_SESSION_MEMORY_LAYA_CODE}
LABEL org.opencontainers.image.title="pi-session-memory" \
    org.opencontainers.image.version="${VERSION}" \
    pi-session-memory.source="${SOURCE}" \
    pi-session-memory.profile="${PROFILE}" \
    pi-session-memory.pins="${PINS}" \
    pi-session-memory.packages="${PACKAGES}" \
    pi-session-memory.manifest="/opt/pi-session-memory/manifest.json"
