-- The sums of all of a job's samples before `at`, which is the start of an hour or a day. They only
-- save adding those up, and are made again if they are missing.
CREATE TABLE tallies (
    job_id BIGINT NOT NULL REFERENCES jobs ON DELETE CASCADE,
    at BIGINT NOT NULL,
    watched BIGINT NOT NULL,
    down BIGINT NOT NULL,
    PRIMARY KEY (job_id, at)
);
