-- New columns can be filled only from the log, so the projection starts over.
DROP TABLE failures, issues;
TRUNCATE events, paused;
UPDATE checkpoint SET sequence = 0;

CREATE INDEX events_by_repository ON events (repository, sequence);

CREATE TABLE repositories (
    key  text PRIMARY KEY,
    name text NOT NULL -- the latest
);

-- Only what lists and filters need, so that a scan is quick. The story is folded from `events` when shown.
CREATE TABLE failures (
    id          text COLLATE "C" PRIMARY KEY,
    sequence    bigint      NOT NULL UNIQUE,
    detected_at timestamptz NOT NULL,
    repository  text        NOT NULL,
    branch      text        NOT NULL,
    issue       integer,
    status      text        NOT NULL,
    reason      text,
    category    text,
    words       text COLLATE "C" NOT NULL -- in lower case, for the search
);
CREATE INDEX failures_by_repository ON failures (repository, sequence);
CREATE INDEX failures_by_status ON failures (status, sequence);
CREATE INDEX failures_by_time ON failures (detected_at, status);
CREATE INDEX failures_by_issue ON failures (repository, issue);

CREATE TABLE issues (
    repository   text    NOT NULL,
    number       integer NOT NULL,
    label        text,
    closure      text,
    forge_number integer,
    held_back    boolean NOT NULL, -- by the cap on new issues
    failure_id   text COLLATE "C", -- the one that was routed last
    waiting      bigint, -- since this sequence, it needs a person
    PRIMARY KEY (repository, number)
);
CREATE INDEX issues_waiting ON issues (waiting) WHERE waiting IS NOT NULL AND label IS NULL AND closure IS NULL;
CREATE INDEX issues_held_back ON issues (repository) WHERE held_back AND label IS NULL AND closure IS NULL;

-- One diagnosis and what followed from it. A null is "does not apply", which aggregates pass over.
CREATE TABLE rounds (
    failure_id        text COLLATE "C" NOT NULL,
    number            integer     NOT NULL,
    began_at          timestamptz NOT NULL,
    -- In UTC. As columns they have statistics, without which Postgres sorts to group by them.
    day               date        NOT NULL,
    week              date        NOT NULL,
    month             date        NOT NULL,
    repository        text        NOT NULL,
    category          text        NOT NULL,
    confidence        smallint    NOT NULL,
    escalated         boolean     NOT NULL,
    overridden        boolean     NOT NULL,
    commands          text[],
    category_right    boolean,
    analysis_priced   boolean,
    analysis_cost     double precision,
    tries_priced      integer,
    tries_unpriced    integer,
    fix_cost          double precision,
    compute_seconds   double precision,
    worked            boolean,
    worked_first_time boolean,
    proved_false      boolean,
    seconds_to_fix    double precision,
    PRIMARY KEY (failure_id, number)
);
CREATE INDEX rounds_by_time ON rounds (began_at);
CREATE INDEX rounds_with_commands ON rounds (began_at) WHERE commands IS NOT NULL;
