-- State format 1. Blobs are postcard encodings of the Rust types named here, and ids are hashes.

-- Single values by name: see meta.rs.
CREATE TABLE meta (name TEXT PRIMARY KEY, body BLOB NOT NULL) WITHOUT ROWID;
CREATE TABLE tallies (name TEXT PRIMARY KEY, count INTEGER NOT NULL) WITHOUT ROWID;

CREATE TABLE homes (id INTEGER PRIMARY KEY, path TEXT NOT NULL, first_seen INTEGER NOT NULL);

CREATE TABLE cursors (
    wire INTEGER PRIMARY KEY,
    home INTEGER NOT NULL,
    owner INTEGER NOT NULL,
    stamp INTEGER, -- NULL until the wire is read to its end
    skipped_lines INTEGER NOT NULL,
    unread_steps INTEGER NOT NULL,
    body BLOB NOT NULL -- Cursor
);

CREATE TABLE origins (id INTEGER PRIMARY KEY, home INTEGER NOT NULL, body BLOB NOT NULL); -- Origin

-- Frozen: a row is never changed. The key is its time in nanoseconds.
CREATE TABLE events (key INTEGER PRIMARY KEY, origin INTEGER NOT NULL, body BLOB NOT NULL); -- Event

-- Claimed by their owner, and frozen as they stand at `due` unless a better version comes.
CREATE TABLE held (
    print INTEGER NOT NULL,
    birth INTEGER NOT NULL,
    owner INTEGER NOT NULL,
    origin INTEGER NOT NULL,
    due INTEGER NOT NULL,
    is_call INTEGER NOT NULL,
    body BLOB NOT NULL, -- Event
    PRIMARY KEY (print, birth)
);

-- The delivery marks of one stream's events in one stretch of time, with how many are in each state.
CREATE TABLE marks (
    bucket INTEGER NOT NULL,
    stream INTEGER NOT NULL,
    queued INTEGER NOT NULL,
    requeued INTEGER NOT NULL,
    waiting INTEGER NOT NULL,
    refused INTEGER NOT NULL,
    body BLOB NOT NULL, -- Vec<Mark>
    PRIMARY KEY (bucket, stream)
);
CREATE INDEX marks_queued ON marks (bucket, stream, requeued) WHERE queued > 0;
CREATE INDEX marks_waiting ON marks (bucket, stream) WHERE waiting > 0;
CREATE INDEX marks_refused ON marks (stream, refused) WHERE refused > 0;

CREATE TABLE envelopes (id INTEGER PRIMARY KEY, body BLOB NOT NULL); -- Envelope

CREATE TABLE turns (
    id BLOB PRIMARY KEY,
    session TEXT NOT NULL,
    agent TEXT NOT NULL,
    start INTEGER NOT NULL,
    delegated INTEGER NOT NULL,
    is_open INTEGER NOT NULL,
    place BLOB -- Place; NULL until it is settled
) WITHOUT ROWID;
CREATE INDEX turns_unplaced ON turns (session, start) WHERE place IS NULL;

CREATE TABLE delegations (
    session TEXT NOT NULL,
    child TEXT NOT NULL,
    since INTEGER NOT NULL,
    turn BLOB NOT NULL,
    tool_span INTEGER,
    PRIMARY KEY (session, child, since)
) WITHOUT ROWID;

-- activity: 0 silent, 1 repeating its value, 2 with a value to deliver.
CREATE TABLE series (id INTEGER PRIMARY KEY, activity INTEGER NOT NULL, body BLOB NOT NULL); -- Series
CREATE INDEX series_active ON series (id, activity) WHERE activity > 0;
