-- The tests of earlier failures can be filled only from the log, so the projection starts over.
TRUNCATE events, paused, failures, rounds, issues, repositories, search;
UPDATE checkpoint SET sequence = 0;

CREATE TABLE tests (
    id         text COLLATE "C" PRIMARY KEY,
    repository text             NOT NULL,
    name       text             NOT NULL
);

-- Each time that a test failed in a job, whether or not it then passed.
CREATE TABLE test_failures (
    test       text COLLATE "C" NOT NULL,
    result     text COLLATE "C" NOT NULL, -- the failure's id, or one for the job that passed
    sequence   bigint           NOT NULL, -- of the event that has its run
    time       timestamptz      NOT NULL,
    repository text             NOT NULL,
    job        text             NOT NULL,
    outcome    text             NOT NULL,
    is_flake   boolean          NOT NULL,
    set_aside  boolean          NOT NULL,
    seconds    float8,                    -- that a flake cost, if that is known
    PRIMARY KEY (test, result)
);
CREATE INDEX test_failures_by_test ON test_failures (test, sequence) INCLUDE (time, is_flake, seconds);
CREATE INDEX flakes_by_time ON test_failures (time) INCLUDE (repository, test, seconds) WHERE is_flake;
