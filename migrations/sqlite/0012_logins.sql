-- Sign-ins to MCP servers. The address is part of the key, so that no other one gets the tokens.
CREATE TABLE logins (
    server TEXT NOT NULL,
    url TEXT NOT NULL,
    tokens TEXT,
    -- Until then one process is refreshing the tokens, and the others wait for it.
    refreshing_until BIGINT NOT NULL DEFAULT 0,
    -- Why an owner has to sign in.
    need TEXT,
    -- A sign-in that waits for its callback address, and the `state` that this will carry.
    pending TEXT,
    state TEXT,
    PRIMARY KEY (server, url)
);
