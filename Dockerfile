FROM python:3.11-slim-bookworm AS build
COPY . /source
# As constraints, the pins fix every version without installing the development tools.
RUN python -m venv /opt/headwater \
    && /opt/headwater/bin/pip install --no-cache-dir --constraint /source/requirements-dev.txt "/source[audit]"

FROM python:3.11-slim-bookworm
# Git refuses a clone that another user owns, as a mounted one usually is.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends git openssh-client \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home headwater \
    && install --directory --owner headwater /data \
    && git config --system --add safe.directory /dbt
COPY --from=build /opt/headwater /opt/headwater
ENV PATH=/opt/headwater/bin:$PATH PORT=3000 HEADWATER_LOG_FORMAT=json
USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 3000
# Not /readyz, which also fails for other systems' outages. No restart mends those.
HEALTHCHECK --start-period=60s --timeout=10s CMD ["python", "-I", "-c", \
    "import http.client, os; c = http.client.HTTPConnection('127.0.0.1', int(os.environ['PORT']), timeout=8); c.request('GET', '/healthz'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["headwater"]
CMD ["run", "--host", "0.0.0.0"]
