# Debian 13 has glibc 2.41. OmniMem's Linux releases need 2.38 or newer.
FROM python:3.13-slim-trixie

RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates chromium fonts-dejavu-core git libgcc-s1 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home omh \
    && install --directory --owner omh --group omh /omh /job /job/results /job/artifact
USER omh
ENV PATH=/home/omh/venv/bin:$PATH LANG=C.UTF-8 PYTHONUNBUFFERED=1

# Before the source, so that this layer stays cached until a pin changes.
COPY requirements/run.txt /tmp/run.txt
RUN python -m venv /home/omh/venv \
    && pip install --no-cache-dir --require-hashes --no-deps --requirement /tmp/run.txt

# The source is built in, because a job's workspace can't be mounted: the daemon may be on another host.
COPY --chown=omh:omh . /omh
# The dry run makes the session's environment.
RUN pip install --no-cache-dir --no-deps --no-build-isolation --editable /omh \
    && nox --noxfile /omh/noxfile.py --session core -- --dry-run

WORKDIR /job
ENTRYPOINT ["python", "-P", "-m", "omh_tools.publish"]
