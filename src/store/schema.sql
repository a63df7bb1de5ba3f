-- State format 2. A `body` is tagged CBOR with a checksum, as `format/` lays it out. Most ids are hashes.

CREATE TABLE meta (name TEXT PRIMARY KEY, body BLOB NOT NULL) WITHOUT ROWID;

CREATE TABLE homes (id INTEGER PRIMARY KEY, path TEXT NOT NULL, first_seen INTEGER NOT NULL);
-- Also of excluded sessions, which have no agents and so no name here.
CREATE TABLE sessions (id INTEGER PRIMARY KEY, home INTEGER NOT NULL, project INTEGER, location BLOB NOT NULL);
CREATE TABLE agents (id INTEGER PRIMARY KEY, session INTEGER NOT NULL, session_name TEXT NOT NULL, name TEXT NOT NULL);
-- What such a session did before `until` is not stored, even if it is read only later.
CREATE TABLE forgotten_sessions (id INTEGER PRIMARY KEY, until INTEGER NOT NULL);
-- The only place for a folder's name or a remote.
CREATE TABLE projects (id INTEGER PRIMARY KEY, body BLOB NOT NULL);

CREATE TABLE cursors (
    wire INTEGER PRIMARY KEY,
    home INTEGER NOT NULL,
    agent INTEGER NOT NULL,
    stamp INTEGER, -- NULL until the wire is read to its end
    losses BLOB, -- NULL if there are none
    body BLOB -- The reader's own bytes
);
CREATE INDEX cursors_home ON cursors (home);
CREATE INDEX cursors_losses ON cursors (wire) WHERE losses IS NOT NULL;

-- The key is the event's time in nanoseconds. Of a forgotten event only the identity is left.
CREATE TABLE events (key INTEGER PRIMARY KEY, agent INTEGER NOT NULL, is_forgotten INTEGER NOT NULL, body BLOB NOT NULL);
-- The events' keys in the order that they were stored. Each queue takes them from here at its own pace.
CREATE TABLE arrivals (id INTEGER PRIMARY KEY, first INTEGER NOT NULL, last INTEGER NOT NULL, body BLOB NOT NULL);
-- For a call with no known provider, that column has `?` and its alias.
CREATE TABLE tallies (day INTEGER, model TEXT, provider TEXT, source TEXT, calls INTEGER NOT NULL, PRIMARY KEY (day, model, provider, source)) WITHOUT ROWID;

-- Stored as they stand at `due`, unless a better version comes.
CREATE TABLE held (
    fingerprint INTEGER,
    wire_created INTEGER,
    agent INTEGER NOT NULL,
    due INTEGER NOT NULL,
    is_call INTEGER NOT NULL,
    body BLOB NOT NULL,
    PRIMARY KEY (fingerprint, wire_created)
) WITHOUT ROWID;

CREATE TABLE turns (id BLOB PRIMARY KEY, session INTEGER NOT NULL, awaits_place INTEGER NOT NULL, body BLOB NOT NULL) WITHOUT ROWID;
CREATE INDEX turns_session ON turns (session);
CREATE INDEX turns_awaiting ON turns (session) WHERE awaits_place;
-- Tool spans that went out unfinished, with their turn.
CREATE TABLE early_spans (id INTEGER PRIMARY KEY);

CREATE TABLE envelopes (id INTEGER PRIMARY KEY, body BLOB NOT NULL);
CREATE TABLE queues (id INTEGER PRIMARY KEY, destination TEXT NOT NULL, signal TEXT NOT NULL, body BLOB NOT NULL);
-- Sorted lists, a block to a row: the lanes of each queue, and its seals and owed costs for each endpoint.
CREATE TABLE blocks (list INTEGER, first INTEGER, kind INTEGER NOT NULL, count INTEGER NOT NULL, body BLOB NOT NULL, PRIMARY KEY (list, first)) WITHOUT ROWID;

-- activity: 0 silent, 1 repeating its value, 2 with a value to deliver, 3 withheld.
CREATE TABLE series (queue INTEGER, id INTEGER, activity INTEGER NOT NULL, session INTEGER, body BLOB NOT NULL, PRIMARY KEY (queue, id)) WITHOUT ROWID;
CREATE INDEX series_active ON series (queue, id, activity) WHERE activity > 0;
-- The values that a forgotten session's series had shown, without their labels.
CREATE TABLE forgotten_series (queue INTEGER, id INTEGER, body BLOB NOT NULL, PRIMARY KEY (queue, id)) WITHOUT ROWID;

-- Where a damaged block was, until its entries have been put back.
CREATE TABLE lost_blocks (list INTEGER NOT NULL, first INTEGER NOT NULL, next INTEGER NOT NULL, count INTEGER NOT NULL);
-- Rows that did not decode, and when that was found.
CREATE TABLE set_aside (kind TEXT, id INTEGER, time INTEGER NOT NULL, PRIMARY KEY (kind, id)) WITHOUT ROWID;
