ALTER TABLE chats ADD COLUMN model TEXT;

-- JSON: how compaction has shortened the model's view.
ALTER TABLE conversations ADD COLUMN fold TEXT;
CREATE INDEX entries_by_turn ON entries (turn_id);

-- One row for each model call. Days are counted from 1970 in the gateway's time zone.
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

-- The same as the budget counts it, summed, because it is read before every call.
CREATE TABLE spending (
    day BIGINT NOT NULL,
    -- `all`, `members`, or one member.
    who TEXT NOT NULL,
    tokens BIGINT NOT NULL,
    PRIMARY KEY (day, who)
);

-- What can be searched: things said in a chat, and parts of documents.
CREATE TABLE passages (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    -- `chat` or `doc`, and an id.
    source TEXT NOT NULL,
    -- Who said it and when, or the page or sheet.
    place TEXT NOT NULL,
    body TEXT NOT NULL,
    embedding BLOB
);
CREATE INDEX passages_by_source ON passages (source);
CREATE VIRTUAL TABLE passage_words USING fts5 (
    source, terms, content = '', contentless_delete = 1, tokenize = 'porter unicode61'
);
CREATE TRIGGER passages_leave AFTER DELETE ON passages BEGIN
    DELETE FROM passage_words WHERE rowid = old.id;
END;

-- The newest entry that has been indexed.
CREATE TABLE indexed (entry_id BIGINT NOT NULL);

CREATE TABLE documents (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    path TEXT NOT NULL UNIQUE,
    -- Changes when the file or the embeddings model does.
    stamp TEXT NOT NULL,
    used_at BIGINT NOT NULL
);
