-- One check, with a span of 0, or the sum of those in the hour or the day that begins at `at`.
CREATE TABLE samples (
    job_id BIGINT NOT NULL REFERENCES jobs ON DELETE CASCADE,
    span BIGINT NOT NULL,
    at BIGINT NOT NULL,
    -- The milliseconds since the check before that were watched, and those of them that it was down.
    watched BIGINT NOT NULL,
    down BIGINT NOT NULL,
    -- How many values were measured, and their sum, least and greatest.
    readings BIGINT NOT NULL,
    total DOUBLE PRECISION NOT NULL,
    low DOUBLE PRECISION,
    high DOUBLE PRECISION,
    PRIMARY KEY (job_id, span, at)
) WITHOUT ROWID;

CREATE TABLE incidents (
    job_id BIGINT NOT NULL REFERENCES jobs ON DELETE CASCADE,
    began_at BIGINT NOT NULL,
    ended_at BIGINT,
    cause TEXT NOT NULL,
    PRIMARY KEY (job_id, began_at)
) WITHOUT ROWID;
