-- Everything here is derived from the log.

CREATE TABLE checkpoint (
    one      boolean PRIMARY KEY DEFAULT true CHECK (one),
    sequence bigint  NOT NULL
);
INSERT INTO checkpoint (sequence) VALUES (0);

-- Repositories that have an event of a newer format, and where to take them up again.
CREATE TABLE paused (
    repository text   PRIMARY KEY,
    sequence   bigint NOT NULL
);

CREATE TABLE events (
    sequence   bigint      PRIMARY KEY,
    repository text        NOT NULL,
    type       text        NOT NULL,
    time       timestamptz NOT NULL,
    failure_id text,
    issue      integer,
    pull       integer,
    entry      json        NOT NULL -- not jsonb, which refuses some strings that JSON allows
);
CREATE INDEX events_by_failure ON events (failure_id) WHERE failure_id IS NOT NULL;
CREATE INDEX events_by_pull ON events (repository, pull) WHERE pull IS NOT NULL;
CREATE INDEX events_by_issue ON events (repository, issue) WHERE issue IS NOT NULL;

CREATE TABLE failures (
    id              text        PRIMARY KEY,
    sequence        bigint      NOT NULL UNIQUE,
    repository      text        NOT NULL,
    repository_name text        NOT NULL,
    branch          text        NOT NULL,
    issue           integer,
    status          text        NOT NULL,
    detected_at     timestamptz NOT NULL,
    story           json        NOT NULL
);
CREATE INDEX failures_by_repository ON failures (repository_name, sequence);
CREATE INDEX failures_by_status ON failures (status, sequence);

CREATE TABLE issues (
    repository text    NOT NULL,
    number     integer NOT NULL,
    label      text,
    closure    text,
    forge_number integer,
    PRIMARY KEY (repository, number)
);
