FROM python:3.12-slim-trixie AS build
COPY . /source
RUN python -m venv /opt/cimend \
    && /opt/cimend/bin/pip install --no-cache-dir --constraint /source/constraints.txt /source

FROM python:3.12-slim-trixie
RUN apt-get update \
    && apt-get install --yes --no-install-recommends bubblewrap git \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home --home-dir /var/lib/cimend cimend
COPY --from=build /opt/cimend /opt/cimend
# Last on PATH, so that a project's `python` and `pip` are not cimend's own.
ENV PATH=$PATH:/opt/cimend/bin CIMEND_HOST=0.0.0.0 CIMEND_DATA_DIR=/var/lib/cimend
USER 10001
WORKDIR /var/lib/cimend
EXPOSE 8340
ENTRYPOINT ["cimend"]
