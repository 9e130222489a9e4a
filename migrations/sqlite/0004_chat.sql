-- 1 in a group where every message is answered.
ALTER TABLE chats ADD COLUMN listens BIGINT NOT NULL DEFAULT 0;

-- What a group has said among itself since it last addressed the bot.
CREATE TABLE chatter (
    chat_id BIGINT NOT NULL REFERENCES chats,
    message_id BIGINT NOT NULL,
    line TEXT NOT NULL,
    PRIMARY KEY (chat_id, message_id)
);

-- A message that stands in for a turn's answer, until that replaces it.
CREATE TABLE previews (
    turn_id BIGINT PRIMARY KEY,
    chat_id BIGINT NOT NULL REFERENCES chats,
    message_id TEXT NOT NULL
);

-- A copy, so that what is sent is what the file held when it was queued.
CREATE TABLE outbox_files (
    outbox_id BIGINT NOT NULL REFERENCES outbox ON DELETE CASCADE,
    place BIGINT NOT NULL,
    content BLOB NOT NULL,
    PRIMARY KEY (outbox_id, place)
);
