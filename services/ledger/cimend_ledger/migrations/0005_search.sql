-- What is searched can be filled only from the log, so the projection starts over.
TRUNCATE events, paused, failures, rounds, issues, repositories;
UPDATE checkpoint SET sequence = 0;

-- Apart from `failures`, whose rows stay narrow and change more often.
CREATE TABLE search (
    sequence bigint           PRIMARY KEY, -- the failure's
    text     text COLLATE "C" NOT NULL,
    keys     tsvector         NOT NULL
);
-- Every search reads the whole pending list, so it is kept short.
CREATE INDEX search_by_key ON search USING gin (keys) WITH (gin_pending_list_limit = 1024);

ALTER TABLE failures DROP COLUMN words, ADD COLUMN undone boolean NOT NULL; -- its fix was wrong, or was not wanted
DROP INDEX failures_by_time;
CREATE INDEX failures_by_time ON failures (detected_at, status, undone);

ALTER TABLE repositories ADD COLUMN path text; -- of a local checkout
