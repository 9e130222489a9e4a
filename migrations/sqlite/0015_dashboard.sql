-- Who is signed in to the dashboard. The digest is of the cookie and `http.token` together.
CREATE TABLE sessions (
    digest TEXT PRIMARY KEY,
    -- A few characters of a digest of that token: enough to see that it has changed.
    token_mark TEXT NOT NULL,
    expires_at BIGINT NOT NULL,
    -- What the last button did, until a page has shown it.
    report TEXT
);

-- The messages that tell of a run. A refusal stays after its message has been discarded.
CREATE TABLE run_messages (
    run_id BIGINT NOT NULL REFERENCES runs ON DELETE CASCADE,
    outbox_id BIGINT NOT NULL,
    refusal TEXT
);
CREATE INDEX run_messages_by_run ON run_messages (run_id);
CREATE INDEX run_messages_by_message ON run_messages (outbox_id);

-- All of a change that a run's `detail` shortens.
CREATE TABLE run_diffs (
    run_id BIGINT PRIMARY KEY REFERENCES runs ON DELETE CASCADE,
    body TEXT NOT NULL
);

-- The turns that failed or were stopped. The model never reads these.
CREATE TABLE broken_turns (
    turn_id BIGINT PRIMARY KEY,
    conversation_id BIGINT NOT NULL REFERENCES conversations ON DELETE CASCADE,
    state TEXT NOT NULL,
    cause TEXT
);
CREATE INDEX broken_turns_in_order ON broken_turns (conversation_id, turn_id);

-- What a background conversation is for: a subagent's label and the turn that started it, or a job.
ALTER TABLE conversations ADD COLUMN label TEXT;
ALTER TABLE conversations ADD COLUMN parent_turn BIGINT;
ALTER TABLE conversations ADD COLUMN job_id BIGINT;
UPDATE conversations SET parent_turn = inbox.parent_id, job_id = inbox.job_id FROM inbox
WHERE inbox.conversation_id = conversations.id AND inbox.kind IN ('subagent', 'task', 'then');
CREATE INDEX conversations_by_parent ON conversations (parent_turn) WHERE parent_turn IS NOT NULL;
