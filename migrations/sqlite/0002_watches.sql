-- Quiet hours, written 23:00-07:00.
ALTER TABLE chats ADD COLUMN quiet TEXT;

-- NULL unless the job is a watch.
ALTER TABLE jobs ADD COLUMN standing TEXT CHECK (standing IN ('steady', 'unsure', 'fixed'));
DROP INDEX jobs_due;
CREATE INDEX jobs_due ON jobs (next_at) WHERE next_at IS NOT NULL AND standing IS NULL;
CREATE INDEX watches_due ON jobs (next_at) WHERE next_at IS NOT NULL AND standing IS NOT NULL;
CREATE INDEX watches_by_audience ON jobs (to_chat_id, standing, next_at) WHERE standing IS NOT NULL;

-- What a check measured, and 1 if it found nothing amiss.
ALTER TABLE runs ADD COLUMN value DOUBLE PRECISION;
ALTER TABLE runs ADD COLUMN fine BIGINT;

-- Apart from jobs, so that a check which finds no change rewrites only a small row.
CREATE TABLE baselines (
    job_id BIGINT PRIMARY KEY REFERENCES jobs ON DELETE CASCADE,
    body TEXT NOT NULL
);

-- Watch notices that wait for the morning, or for others that they may be summed up with.
CREATE TABLE alerts (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    run_id BIGINT NOT NULL REFERENCES runs ON DELETE CASCADE,
    chat_id BIGINT NOT NULL REFERENCES chats,
    body TEXT NOT NULL,
    due_at BIGINT NOT NULL,
    created_at BIGINT NOT NULL
);
CREATE INDEX alerts_due ON alerts (due_at);
CREATE INDEX alerts_by_run ON alerts (run_id);
