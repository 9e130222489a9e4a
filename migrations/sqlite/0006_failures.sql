-- Tool calls that failed, for `tool_failures`.
CREATE TABLE failures (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    chat_id BIGINT NOT NULL,
    tool TEXT NOT NULL,
    arguments TEXT NOT NULL,
    error TEXT NOT NULL,
    created_at BIGINT NOT NULL
);
