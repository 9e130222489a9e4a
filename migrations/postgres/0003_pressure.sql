-- Which of its chat's three lanes a command is in: 0 ordinary, 1 slow, 2 urgent.
ALTER TABLE inbox ADD COLUMN lane BIGINT NOT NULL DEFAULT 0;
-- The task or watch that a turn is a run of.
ALTER TABLE inbox ADD COLUMN job_id BIGINT;
UPDATE inbox SET job_id = (SELECT job_id FROM runs WHERE runs.id =
    CAST(substring(inbox.body FROM '"run":(\d+)') AS BIGINT))
WHERE finished_at IS NULL AND kind IN ('task', 'then');
CREATE INDEX inbox_by_job ON inbox (job_id) WHERE job_id IS NOT NULL AND finished_at IS NULL;

-- Lower goes first: 0 a reply, 1 an alert, 2 a reminder, 3 any other notice.
ALTER TABLE outbox ADD COLUMN priority BIGINT NOT NULL DEFAULT 0;
-- The job that a reminder is of.
ALTER TABLE outbox ADD COLUMN job_id BIGINT;

-- A file is its `content` and then these, so that it is never in memory as a whole. They are
-- written before the message that names them.
ALTER TABLE outbox_files ADD COLUMN file_id BIGINT;
CREATE TABLE file_chunks (
    file_id BIGINT NOT NULL,
    part BIGINT NOT NULL,
    content BYTEA NOT NULL,
    created_at BIGINT NOT NULL
);
CREATE UNIQUE INDEX file_chunks_in_order ON file_chunks (file_id, part);

-- How far each kind of pruning has come.
CREATE TABLE upkeep (name TEXT PRIMARY KEY, value BIGINT NOT NULL);
-- What earlier versions kept for ever is kept for its whole term from now.
INSERT INTO upkeep SELECT 'upgraded_at', CAST(extract(epoch FROM now()) * 1000 AS BIGINT)
WHERE EXISTS (SELECT 1 FROM chats);

CREATE INDEX jobs_by_person ON jobs (person);
CREATE INDEX runs_open ON runs (job_id) WHERE state = 'running';
CREATE INDEX alerts_by_chat ON alerts (chat_id);

-- Each write of a node counts itself here, which shows afterwards whether it was committed.
CREATE TABLE commits (
    node TEXT PRIMARY KEY REFERENCES nodes ON DELETE CASCADE,
    serial BIGINT NOT NULL
);
