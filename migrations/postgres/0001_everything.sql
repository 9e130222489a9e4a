-- The same tables as migrations/sqlite, where their columns are explained, and those for nodes.

CREATE TABLE chats (
    id BIGSERIAL PRIMARY KEY,
    first_address TEXT NOT NULL UNIQUE,
    address TEXT NOT NULL,
    name TEXT NOT NULL,
    person TEXT,
    within_ids TEXT NOT NULL,
    zone TEXT,
    cursor BIGINT,
    created_at BIGINT NOT NULL,
    quiet TEXT,
    listens BIGINT NOT NULL DEFAULT 0,
    model TEXT
);
CREATE INDEX chats_by_address ON chats (address);

CREATE TABLE conversations (
    id BIGSERIAL PRIMARY KEY,
    chat_id BIGINT NOT NULL REFERENCES chats,
    main BIGINT NOT NULL,
    epoch BIGINT NOT NULL DEFAULT 0,
    view_after BIGINT NOT NULL DEFAULT 0,
    prefix TEXT,
    created_at BIGINT NOT NULL,
    shell TEXT,
    fold TEXT
);
CREATE UNIQUE INDEX conversations_main ON conversations (chat_id) WHERE main = 1;

CREATE TABLE entries (
    id BIGSERIAL PRIMARY KEY,
    conversation_id BIGINT NOT NULL REFERENCES conversations ON DELETE CASCADE,
    turn_id BIGINT NOT NULL,
    body TEXT NOT NULL,
    created_at BIGINT NOT NULL
);
CREATE INDEX entries_in_order ON entries (conversation_id, id);
CREATE INDEX entries_by_turn ON entries (turn_id);

CREATE TABLE inbox (
    id BIGSERIAL PRIMARY KEY,
    key TEXT UNIQUE,
    chat_id BIGINT NOT NULL REFERENCES chats,
    conversation_id BIGINT,
    person TEXT NOT NULL,
    kind TEXT NOT NULL,
    body TEXT NOT NULL,
    parent_id BIGINT,
    state TEXT NOT NULL DEFAULT 'queued'
        CHECK (state IN ('queued', 'running', 'done', 'quiet', 'failed', 'stopped')),
    crashes BIGINT NOT NULL DEFAULT 0,
    created_at BIGINT NOT NULL,
    finished_at BIGINT,
    CHECK ((finished_at IS NULL) = (state IN ('queued', 'running')))
);
CREATE INDEX inbox_open ON inbox (chat_id, conversation_id, id) WHERE finished_at IS NULL;
CREATE INDEX inbox_by_parent ON inbox (parent_id) WHERE parent_id IS NOT NULL;
CREATE INDEX inbox_by_person ON inbox (person, created_at) WHERE key IS NOT NULL;

CREATE TABLE outbox (
    id BIGSERIAL PRIMARY KEY,
    key TEXT UNIQUE,
    chat_id BIGINT NOT NULL REFERENCES chats,
    body TEXT NOT NULL,
    turn_id BIGINT,
    proactive BIGINT NOT NULL,
    state TEXT NOT NULL DEFAULT 'queued' CHECK (state IN ('queued', 'sent', 'parked')),
    pieces_sent BIGINT NOT NULL DEFAULT 0,
    message_id TEXT,
    attempts BIGINT NOT NULL DEFAULT 0,
    unsure BIGINT NOT NULL DEFAULT 0,
    not_before BIGINT NOT NULL DEFAULT 0,
    error TEXT,
    created_at BIGINT NOT NULL,
    CHECK (state != 'sent' OR message_id IS NOT NULL),
    CHECK (state != 'parked' OR error IS NOT NULL)
);
CREATE INDEX outbox_queued ON outbox (chat_id, id) WHERE state = 'queued';
CREATE INDEX outbox_by_turn ON outbox (turn_id) WHERE turn_id IS NOT NULL;
CREATE INDEX outbox_parked ON outbox (id) WHERE state = 'parked';

CREATE TABLE outbox_files (
    outbox_id BIGINT NOT NULL REFERENCES outbox ON DELETE CASCADE,
    place BIGINT NOT NULL,
    content BYTEA NOT NULL,
    PRIMARY KEY (outbox_id, place)
);

CREATE TABLE jobs (
    id BIGSERIAL PRIMARY KEY,
    chat_id BIGINT NOT NULL REFERENCES chats,
    to_chat_id BIGINT NOT NULL REFERENCES chats,
    person TEXT NOT NULL,
    name TEXT NOT NULL,
    action TEXT NOT NULL,
    schedule TEXT NOT NULL,
    zone TEXT NOT NULL,
    until_at BIGINT,
    state TEXT NOT NULL CHECK (state IN ('active', 'paused', 'done')),
    next_at BIGINT,
    failures BIGINT NOT NULL DEFAULT 0,
    memory TEXT,
    created_at BIGINT NOT NULL,
    standing TEXT CHECK (standing IN ('steady', 'unsure', 'fixed')),
    hook TEXT
);
CREATE INDEX jobs_due ON jobs (next_at) WHERE next_at IS NOT NULL AND standing IS NULL;
CREATE INDEX jobs_by_chat ON jobs (chat_id);
CREATE INDEX jobs_by_hook ON jobs (hook) WHERE hook IS NOT NULL;
CREATE INDEX watches_due ON jobs (next_at) WHERE next_at IS NOT NULL AND standing IS NOT NULL;
CREATE INDEX watches_by_audience ON jobs (to_chat_id, standing, next_at) WHERE standing IS NOT NULL;

CREATE TABLE runs (
    id BIGSERIAL PRIMARY KEY,
    job_id BIGINT NOT NULL REFERENCES jobs ON DELETE CASCADE,
    slot BIGINT NOT NULL,
    state TEXT NOT NULL CHECK (state IN ('running', 'notified', 'quiet', 'failed', 'skipped')),
    detail TEXT NOT NULL DEFAULT '',
    started_at BIGINT NOT NULL,
    value DOUBLE PRECISION,
    fine BIGINT,
    UNIQUE (job_id, slot)
);

CREATE TABLE baselines (
    job_id BIGINT PRIMARY KEY REFERENCES jobs ON DELETE CASCADE,
    body TEXT NOT NULL
);

CREATE TABLE alerts (
    id BIGSERIAL PRIMARY KEY,
    run_id BIGINT NOT NULL REFERENCES runs ON DELETE CASCADE,
    chat_id BIGINT NOT NULL REFERENCES chats,
    body TEXT NOT NULL,
    due_at BIGINT NOT NULL,
    created_at BIGINT NOT NULL
);
CREATE INDEX alerts_due ON alerts (due_at);
CREATE INDEX alerts_by_run ON alerts (run_id);

CREATE TABLE people (
    person TEXT PRIMARY KEY,
    name TEXT NOT NULL,
    access TEXT CHECK (access IN ('owner', 'member', 'banned'))
);

-- No unique index, since a command can be longer than an index entry.
CREATE TABLE grants (
    id BIGSERIAL PRIMARY KEY,
    kind TEXT NOT NULL CHECK (kind IN ('group', 'command', 'host')),
    subject TEXT NOT NULL,
    detail TEXT NOT NULL
);

CREATE TABLE pairings (
    code TEXT PRIMARY KEY,
    person TEXT NOT NULL UNIQUE,
    name TEXT NOT NULL,
    chat_id BIGINT NOT NULL,
    expires_at BIGINT NOT NULL
);

CREATE TABLE approvals (
    id BIGSERIAL PRIMARY KEY,
    turn_id BIGINT NOT NULL REFERENCES inbox ON DELETE CASCADE,
    commands TEXT NOT NULL,
    allowed BIGINT,
    expires_at BIGINT NOT NULL
);
CREATE INDEX approvals_by_turn ON approvals (turn_id);

CREATE TABLE chatter (
    chat_id BIGINT NOT NULL REFERENCES chats,
    message_id BIGINT NOT NULL,
    line TEXT NOT NULL,
    PRIMARY KEY (chat_id, message_id)
);

CREATE TABLE previews (
    turn_id BIGINT PRIMARY KEY,
    chat_id BIGINT NOT NULL REFERENCES chats,
    message_id TEXT NOT NULL
);

CREATE TABLE usage (
    day BIGINT NOT NULL,
    chat_id BIGINT NOT NULL,
    job_id BIGINT,
    model TEXT NOT NULL,
    input BIGINT NOT NULL,
    cached BIGINT NOT NULL,
    output BIGINT NOT NULL,
    cost DOUBLE PRECISION
);
CREATE INDEX usage_by_day ON usage (day);

CREATE TABLE spending (
    day BIGINT NOT NULL,
    who TEXT NOT NULL,
    tokens BIGINT NOT NULL,
    PRIMARY KEY (day, who)
);

CREATE TABLE passages (
    id BIGSERIAL PRIMARY KEY,
    source TEXT NOT NULL,
    place TEXT NOT NULL,
    body TEXT NOT NULL,
    embedding BYTEA
);
CREATE INDEX passages_by_source ON passages (source);
CREATE TABLE passage_words (
    rowid BIGINT PRIMARY KEY REFERENCES passages ON DELETE CASCADE,
    source TEXT NOT NULL,
    terms TSVECTOR NOT NULL
);
CREATE INDEX passage_words_by_term ON passage_words USING GIN (terms);

CREATE TABLE indexed (entry_id BIGINT NOT NULL);

CREATE TABLE documents (
    id BIGSERIAL PRIMARY KEY,
    path TEXT NOT NULL UNIQUE,
    stamp TEXT NOT NULL,
    used_at BIGINT NOT NULL
);

CREATE TABLE failures (
    id BIGSERIAL PRIMARY KEY,
    chat_id BIGINT NOT NULL,
    tool TEXT NOT NULL,
    arguments TEXT NOT NULL,
    error TEXT NOT NULL,
    created_at BIGINT NOT NULL
);

-- A node holds its claims for as long as it has its row, and renews that every two seconds.
CREATE TABLE nodes (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL,
    health TEXT NOT NULL,
    started_at BIGINT NOT NULL,
    renewed_at TIMESTAMPTZ NOT NULL DEFAULT clock_timestamp(),
    -- Of the connection that renews it, whose end shows at once that the node has died.
    pid INTEGER
);

CREATE TABLE claims (
    kind TEXT NOT NULL,
    lane BIGINT NOT NULL,
    node TEXT NOT NULL REFERENCES nodes ON DELETE CASCADE,
    PRIMARY KEY (kind, lane)
);

-- Begins every write. Writers take turns, as on SQLite, so the same code is right on both and ids
-- rise in the order of their commits. A node that has lost its row can write nothing.
CREATE FUNCTION begin_writing(node TEXT) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_advisory_xact_lock(1818325111);
    IF node != '' AND NOT EXISTS (SELECT 1 FROM nodes WHERE id = node) THEN
        RAISE EXCEPTION 'this node has lost its lease' USING ERRCODE = '57LW1';
    END IF;
END $$;
