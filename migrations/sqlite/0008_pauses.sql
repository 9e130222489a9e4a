-- When a paused job resumes by itself.
ALTER TABLE jobs ADD COLUMN resume_at BIGINT;
CREATE INDEX jobs_resuming ON jobs (resume_at) WHERE resume_at IS NOT NULL;
