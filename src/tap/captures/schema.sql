-- One row. `number` changes with each commit.
CREATE TABLE revision (number INTEGER NOT NULL);
INSERT INTO revision VALUES (0);

-- `facts` is an Attempt as JSON. `process` is a random number for each process that was tapped.
CREATE TABLE attempts (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    started INTEGER NOT NULL,
    process INTEGER NOT NULL,
    session TEXT,
    names_session INTEGER NOT NULL,
    facts TEXT NOT NULL
);
CREATE INDEX attempts_by_session ON attempts (session, started);
CREATE INDEX attempts_by_time ON attempts (started);

-- `request` lists chunks, and `checksum` is of their bytes together. `response` is compressed.
CREATE TABLE bodies (
    id INTEGER PRIMARY KEY,
    request BLOB NOT NULL,
    checksum BLOB NOT NULL,
    response BLOB NOT NULL
);

CREATE TABLE chunks (id INTEGER PRIMARY KEY, hash BLOB NOT NULL UNIQUE, bytes BLOB NOT NULL);

-- `session` and `directories` are hashes.
CREATE TABLE locations (
    session INTEGER PRIMARY KEY,
    seen INTEGER NOT NULL,
    directories BLOB NOT NULL,
    is_known INTEGER NOT NULL
);
