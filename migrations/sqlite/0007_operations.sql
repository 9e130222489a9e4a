-- A digest of a push watch's secret.
ALTER TABLE jobs ADD COLUMN hook TEXT;
CREATE INDEX jobs_by_hook ON jobs (hook) WHERE hook IS NOT NULL;

-- Running gateways, for other processes to see.
CREATE TABLE nodes (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL,
    -- JSON: how each of its channels is.
    health TEXT NOT NULL,
    started_at BIGINT NOT NULL
);
