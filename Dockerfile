# Any image with Python 3.11 or later, and its venv module, will do.
ARG BASE_IMAGE=python:3.11.13-slim-bookworm

FROM ${BASE_IMAGE} AS libraries
COPY requirements.txt /source/
RUN python3 -m venv /opt/fbnclass \
    && /opt/fbnclass/bin/pip install --quiet --no-cache-dir --requirement /source/requirements.txt \
    && find /opt/fbnclass/lib -depth -type d -name tests -exec rm -r {} +

FROM libraries AS application
ENV PATH=/opt/fbnclass/bin:$PATH FBNCLASS_GENERIC_CPU=1
COPY pyproject.toml LICENSE /source/
COPY bids_app /source/bids_app
COPY tests/containers/exercise.sh /source/
# Compile every kernel twice, by running the command: for x86-64-v3, and for any CPU. That takes
# minutes, which an edit to the README should not cost.
RUN touch /source/README.md \
    && pip install --quiet --no-cache-dir --no-deps /source \
    && pip check \
    && /source/exercise.sh "$(mktemp -d)" \
    && NUMBA_CPU_NAME=generic /source/exercise.sh "$(mktemp -d)" \
    && pip uninstall --quiet --yes pip setuptools \
    && chmod -R a+rX /opt/fbnclass/lib/*/site-packages/bids_app

FROM ${BASE_IMAGE}
# The official Python images come without bytecode, which a read-only container could never save.
RUN python3 -c "import compileall, re, sysconfig; \
compileall.compile_dir(sysconfig.get_path('stdlib'), quiet=2, rx=re.compile('/(tests?|idlelib)/'))"
COPY --from=application /opt/fbnclass /opt/fbnclass

ARG VERSION=0.3.0
ARG REVISION=unknown
# Singularity brings the user's home and environment along: keep their Python packages out.
ENV PATH=/opt/fbnclass/bin:$PATH \
    PYTHONNOUSERSITE=1 \
    PYTHONPATH= \
    LANG=C.UTF-8 \
    FBNCLASS_GENERIC_CPU=1 \
    FBNCLASS_IMAGE=fbnclass:${VERSION}
RUN test "$(fbnclass --version)" = "fbnclass ${VERSION}"
LABEL org.opencontainers.image.title="fbnclass" \
    org.opencontainers.image.description="Functional brain networks and their cross-validated classification, as a BIDS App" \
    org.opencontainers.image.version="${VERSION}" \
    org.opencontainers.image.revision="${REVISION}" \
    org.opencontainers.image.licenses="BSD-3-Clause AND GPL-2.0-or-later AND MIT AND LicenseRef-Tian"
ENTRYPOINT ["fbnclass"]
