-- The turn whose subagents a wakeup waits for, since it holds the reports of some of them.
ALTER TABLE inbox ADD COLUMN team_id BIGINT;
-- Rises when a row's body is rewritten, so that no turn starts from the earlier one.
ALTER TABLE inbox ADD COLUMN revision BIGINT NOT NULL DEFAULT 0;
-- What the model calls of background work have cost so far.
ALTER TABLE inbox ADD COLUMN tokens BIGINT NOT NULL DEFAULT 0;
ALTER TABLE inbox ADD COLUMN cost DOUBLE PRECISION;
-- What the turn has done to jobs, as JSON, to be shown under its answer.
ALTER TABLE inbox ADD COLUMN receipts TEXT NOT NULL DEFAULT '[]';
-- The platform's id for the message in a shared chat that its answer replies to.
ALTER TABLE inbox ADD COLUMN message_id BIGINT;

-- The channels and roles of Discord's servers, so that every process can find them by name.
CREATE TABLE directory (
    id BIGINT NOT NULL UNIQUE,
    server BIGINT NOT NULL,
    kind TEXT NOT NULL CHECK (kind IN ('channel', 'hidden_channel', 'role')),
    name TEXT NOT NULL
);

-- Whom a job's messages ping, as JSON.
ALTER TABLE jobs ADD COLUMN mentions TEXT NOT NULL DEFAULT '[]';
-- A person's own time zone, for their reminders in shared chats.
ALTER TABLE people ADD COLUMN zone TEXT;
-- The Discord channel that it is a public thread of. `listens` gains the values of `Listening`, and
-- at 0 a thread follows its channel.
ALTER TABLE chats ADD COLUMN thread_of BIGINT;
-- What a task has written down for its next runs. Its `memory` holds its last reports.
ALTER TABLE jobs ADD COLUMN notes TEXT;
