-- People who have written, and what the config does not say about them.
CREATE TABLE people (
    person TEXT PRIMARY KEY,
    name TEXT NOT NULL,
    access TEXT CHECK (access IN ('owner', 'member', 'banned'))
);

-- What owners have allowed from a chat: a group, a host command or a private address.
CREATE TABLE grants (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    kind TEXT NOT NULL CHECK (kind IN ('group', 'command', 'host')),
    subject TEXT NOT NULL,
    -- A group's name, or the fingerprint of a host's self-signed certificate.
    detail TEXT NOT NULL,
    UNIQUE (kind, subject)
);

CREATE TABLE pairings (
    code TEXT PRIMARY KEY,
    person TEXT NOT NULL UNIQUE,
    name TEXT NOT NULL,
    chat_id BIGINT NOT NULL,
    expires_at BIGINT NOT NULL
);

CREATE TABLE approvals (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    turn_id BIGINT NOT NULL REFERENCES inbox ON DELETE CASCADE,
    -- JSON: the commands that "always" would grant.
    commands TEXT NOT NULL,
    -- 1 or 0 once an owner has answered.
    allowed BIGINT,
    expires_at BIGINT NOT NULL
);
CREATE INDEX approvals_by_turn ON approvals (turn_id);

CREATE INDEX inbox_by_person ON inbox (person, created_at) WHERE key IS NOT NULL;

-- The shell's exported variables and working directory.
ALTER TABLE conversations ADD COLUMN shell TEXT;
