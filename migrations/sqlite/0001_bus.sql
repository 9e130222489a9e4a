-- Times are milliseconds since 1970. Ids are never reused, because other rows outlive theirs.

CREATE TABLE chats (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    first_address TEXT NOT NULL UNIQUE,
    address TEXT NOT NULL,
    name TEXT NOT NULL,
    -- The one person in a direct chat.
    person TEXT,
    -- JSON: ids of the server and channel that contain it.
    within_ids TEXT NOT NULL,
    zone TEXT,
    -- The newest Discord message taken in.
    cursor BIGINT,
    created_at BIGINT NOT NULL
);
CREATE INDEX chats_by_address ON chats (address);

CREATE TABLE conversations (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    chat_id BIGINT NOT NULL REFERENCES chats,
    -- 1 for the chat's own conversation, 0 for a subagent's or a task run's.
    main BIGINT NOT NULL,
    epoch BIGINT NOT NULL DEFAULT 0,
    -- The model sees only entries after this one.
    view_after BIGINT NOT NULL DEFAULT 0,
    prefix TEXT,
    created_at BIGINT NOT NULL
);
CREATE UNIQUE INDEX conversations_main ON conversations (chat_id) WHERE main = 1;

CREATE TABLE entries (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    conversation_id BIGINT NOT NULL REFERENCES conversations ON DELETE CASCADE,
    turn_id BIGINT NOT NULL,
    body TEXT NOT NULL,
    created_at BIGINT NOT NULL
);
CREATE INDEX entries_in_order ON entries (conversation_id, id);

CREATE TABLE inbox (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    -- Absorbs redelivery: the chat and the platform's message id.
    key TEXT UNIQUE,
    chat_id BIGINT NOT NULL REFERENCES chats,
    -- NULL for a command.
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

CREATE TABLE outbox (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    -- Keeps one piece of news from being queued twice.
    key TEXT UNIQUE,
    chat_id BIGINT NOT NULL REFERENCES chats,
    body TEXT NOT NULL,
    turn_id BIGINT,
    -- 1 if it joins the chat's history once delivered.
    proactive BIGINT NOT NULL,
    state TEXT NOT NULL DEFAULT 'queued' CHECK (state IN ('queued', 'sent', 'parked')),
    pieces_sent BIGINT NOT NULL DEFAULT 0,
    -- The platform's id for the last piece sent.
    message_id TEXT,
    attempts BIGINT NOT NULL DEFAULT 0,
    -- Tries after which nobody knows whether the piece arrived.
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

CREATE TABLE jobs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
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
    -- What one run leaves for the next.
    memory TEXT,
    created_at BIGINT NOT NULL
);
CREATE INDEX jobs_due ON jobs (next_at) WHERE next_at IS NOT NULL;
CREATE INDEX jobs_by_chat ON jobs (chat_id);

CREATE TABLE runs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    job_id BIGINT NOT NULL REFERENCES jobs ON DELETE CASCADE,
    slot BIGINT NOT NULL,
    state TEXT NOT NULL CHECK (state IN ('running', 'notified', 'quiet', 'failed', 'skipped')),
    -- Why it did or did not notify.
    detail TEXT NOT NULL DEFAULT '',
    started_at BIGINT NOT NULL,
    UNIQUE (job_id, slot)
);
