-- A watch's notices wait until then.
ALTER TABLE jobs ADD COLUMN snoozed_until BIGINT;
-- A condition that began before then is not repeated.
ALTER TABLE jobs ADD COLUMN acknowledged_at BIGINT;
-- The watch that it depends on, as its action says.
ALTER TABLE jobs ADD COLUMN parent_id BIGINT;
CREATE INDEX jobs_by_parent ON jobs (parent_id) WHERE parent_id IS NOT NULL;
