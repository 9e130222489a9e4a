-- The job that an entry of a file, or a monitor of another program, has become.
CREATE TABLE job_links (
    source TEXT NOT NULL,
    entry TEXT NOT NULL,
    job_id BIGINT REFERENCES jobs ON DELETE SET NULL,
    notes TEXT NOT NULL,
    PRIMARY KEY (source, entry)
);
CREATE INDEX job_links_by_job ON job_links (job_id);
