# Settings go in deploy/cimend.toml, and secrets in the .env that deploy/make-env writes. See docs/deploying.md.
# Compose prefers the shell's variables to .env, so keys go by cimend's own names, which your shell is unlikely to have.
name: cimend

x-service: &service
  image: cimend:local
  pull_policy: never
  restart: unless-stopped
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  stop_grace_period: 30s
  configs: [{source: cimend, target: /etc/cimend.toml}]
  depends_on:
    ingest: {condition: service_healthy} # it creates the streams
  healthcheck:
    test: [CMD, cimend, health]
    interval: 15s
    timeout: 10s
    start_period: 60s
  logging: &logging
    driver: local

x-settings: &settings
  CIMEND_CONFIG: /etc/cimend.toml
  CIMEND_REPOSITORIES: ${CIMEND_REPOSITORIES:-}
  CIMEND_DRY_RUN: ${CIMEND_DRY_RUN:-}
  CIMEND_GITHUB_API_URL: ${CIMEND_GITHUB_API_URL:-}
  CIMEND_ANTHROPIC_BASE_URL: ${CIMEND_ANTHROPIC_BASE_URL:-}
  OTEL_EXPORTER_OTLP_ENDPOINT: http://jaeger:4318

x-github: &github
  CIMEND_GITHUB_TOKEN: ${CIMEND_GITHUB_TOKEN:-}
  CIMEND_GITHUB_APP_ID: ${CIMEND_GITHUB_APP_ID:-}
  CIMEND_GITHUB_APP_KEY: ${CIMEND_GITHUB_APP_KEY:-}

services:
  ingest:
    <<: *service
    command: [serve, ingest]
    environment:
      <<: [*settings, *github]
      CIMEND_NATS_URL: nats://ingest:${NATS_INGEST_PASSWORD:?run deploy/make-env}@nats:4222
      CIMEND_API_TOKEN: ${CIMEND_API_TOKEN:?run deploy/make-env}
      CIMEND_GITHUB_WEBHOOK_SECRET: ${CIMEND_GITHUB_WEBHOOK_SECRET:-}
      CIMEND_CIRCLECI_WEBHOOK_SECRET: ${CIMEND_CIRCLECI_WEBHOOK_SECRET:-}
      CIMEND_JENKINS_WEBHOOK_SECRET: ${CIMEND_JENKINS_WEBHOOK_SECRET:-}
      CIMEND_CIRCLECI_TOKEN: ${CIMEND_CIRCLECI_TOKEN:-}
      CIMEND_JENKINS_USER: ${CIMEND_JENKINS_USER:-}
      CIMEND_JENKINS_TOKEN: ${CIMEND_JENKINS_TOKEN:-}
    build: . # the one image, which the other services use too
    pull_policy: build
    ports: ["${CIMEND_BIND:-127.0.0.1}:8340:8340"]
    depends_on:
      nats: {condition: service_healthy}

  detector:
    <<: *service
    command: [serve, detector]
    environment:
      <<: *settings
      CIMEND_NATS_URL: nats://detector:${NATS_DETECTOR_PASSWORD:?run deploy/make-env}@nats:4222

  analyzer:
    <<: *service
    command: [serve, analyzer]
    deploy: {replicas: "${CIMEND_ANALYZERS:-1}"}
    environment:
      <<: [*settings, *github]
      CIMEND_NATS_URL: nats://analyzer:${NATS_ANALYZER_PASSWORD:?run deploy/make-env}@nats:4222
      CIMEND_ANTHROPIC_API_KEY: ${CIMEND_ANTHROPIC_API_KEY:-}
      CIMEND_OPENAI_API_KEY: ${CIMEND_OPENAI_API_KEY:-}

  fixer:
    <<: *service
    command: [serve, fixer]
    deploy: {replicas: "${CIMEND_FIXERS:-1}"}
    environment:
      <<: [*settings, *github]
      CIMEND_NATS_URL: nats://fixer:${NATS_FIXER_PASSWORD:?run deploy/make-env}@nats:4222
      CIMEND_ANTHROPIC_API_KEY: ${CIMEND_ANTHROPIC_API_KEY:-}
    image: ${CIMEND_FIXER_IMAGE:-cimend:local}
    # What its sandbox needs. Docker's defaults forbid namespaces, mounts, and a /proc of its own.
    security_opt:
      - no-new-privileges:true
      - seccomp=deploy/fixer.seccomp.json
      - apparmor=cimend-fixer
      - systempaths=unconfined
    pids_limit: 4096
    tmpfs: []
    volumes: [/tmp, /var/lib/cimend] # each replica's own clones and caches

  reporter:
    <<: *service
    command: [serve, reporter]
    environment:
      <<: [*settings, *github]
      CIMEND_NATS_URL: nats://reporter:${NATS_REPORTER_PASSWORD:?run deploy/make-env}@nats:4222
      CIMEND_CIRCLECI_TOKEN: ${CIMEND_CIRCLECI_TOKEN:-}
      CIMEND_LEDGER_URL: ${CIMEND_LEDGER_URL:-http://localhost:8341}
      CIMEND_NOTIFY_URL: ${CIMEND_NOTIFY_URL:-}
      CIMEND_NOTIFY: ${CIMEND_NOTIFY:-}

  ledger:
    <<: *service
    command: [serve, ledger]
    environment:
      <<: *settings
      CIMEND_NATS_URL: nats://ledger:${NATS_LEDGER_PASSWORD:?run deploy/make-env}@nats:4222
      CIMEND_API_TOKEN: ${CIMEND_API_TOKEN:?run deploy/make-env}
      CIMEND_DATABASE_URL: postgresql://cimend:${POSTGRES_PASSWORD:?run deploy/make-env}@postgres:5432/cimend
      # For the commands that the pages show: where their reader's shell finds ingest and the ledger.
      CIMEND_URL: ${CIMEND_URL:-http://localhost:8340}
      CIMEND_LEDGER_URL: ${CIMEND_LEDGER_URL:-http://localhost:8341}
      CIMEND_JAEGER_URL: ${CIMEND_JAEGER_URL:-http://localhost:16686}
    ports: ["127.0.0.1:8341:8340"]
    networks: [default, database]
    depends_on:
      ingest: {condition: service_healthy}
      postgres: {condition: service_healthy}

  nats:
    image: nats:2.15-alpine
    restart: unless-stopped
    command: [--config, /etc/cimend-nats.conf]
    configs: [{source: nats, target: /etc/cimend-nats.conf}]
    environment: # in quotes, or NATS reads a password that starts with a digit as a number
      NATS_INGEST_PASSWORD: '"${NATS_INGEST_PASSWORD:?run deploy/make-env}"'
      NATS_DETECTOR_PASSWORD: '"${NATS_DETECTOR_PASSWORD:?run deploy/make-env}"'
      NATS_ANALYZER_PASSWORD: '"${NATS_ANALYZER_PASSWORD:?run deploy/make-env}"'
      NATS_FIXER_PASSWORD: '"${NATS_FIXER_PASSWORD:?run deploy/make-env}"'
      NATS_REPORTER_PASSWORD: '"${NATS_REPORTER_PASSWORD:?run deploy/make-env}"'
      NATS_LEDGER_PASSWORD: '"${NATS_LEDGER_PASSWORD:?run deploy/make-env}"'
      NATS_PURGE_PASSWORD: '"${NATS_PURGE_PASSWORD:?run deploy/make-env}"'
    volumes: ["nats:/data"]
    healthcheck:
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:8222/healthz"]
      interval: 5s
      start_period: 120s
    logging: *logging

  postgres:
    image: postgres:18-alpine
    restart: unless-stopped
    environment:
      POSTGRES_USER: cimend
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run deploy/make-env}
    shm_size: 256mb
    volumes: ["postgres:/var/lib/postgresql"]
    networks: [database] # out of the reach of a repository's set-up
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, cimend]
      interval: 5s
      start_period: 60s
    logging: *logging

  jaeger:
    image: jaegertracing/jaeger:2.21.0
    restart: unless-stopped
    ports: ["127.0.0.1:16686:16686"]
    mem_limit: 1g # it keeps traces in memory
    healthcheck:
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:16686/"]
      interval: 15s
      start_period: 30s
    logging: *logging

configs:
  cimend: {file: deploy/cimend.toml}
  nats: {file: deploy/nats.conf}

networks:
  database: {internal: true}

volumes:
  nats:
  postgres:
