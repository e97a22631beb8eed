-- Columns that end in _s hold Unix seconds. Every row about a person goes with them, by ON DELETE CASCADE.

CREATE TABLE people (
    number INTEGER PRIMARY KEY AUTOINCREMENT,  -- names their folder, and is never used again
    id TEXT NOT NULL,
    id_digest TEXT NOT NULL UNIQUE,
    token_hash TEXT UNIQUE,  -- NULL once revoked
    email TEXT,
    enrolled_s REAL NOT NULL,
    consented_s REAL
);

CREATE TABLE answers (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    person INTEGER NOT NULL REFERENCES people ON DELETE CASCADE,
    kind TEXT NOT NULL,  -- 'ratings', or an instrument such as 'phq9'
    given TEXT NOT NULL,  -- ISO 8601, with the offset that was sent
    given_s REAL NOT NULL,
    content TEXT NOT NULL,  -- JSON: ratings by name, or a list of items
    received_s REAL NOT NULL,
    UNIQUE (person, kind, given_s, content)
);

CREATE TABLE uploads (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    person INTEGER NOT NULL REFERENCES people ON DELETE CASCADE,
    name TEXT NOT NULL,
    path TEXT NOT NULL,  -- within the person's folder
    sha256 TEXT NOT NULL,
    size_bytes INTEGER NOT NULL,
    received_s REAL NOT NULL,
    status TEXT NOT NULL CHECK (status IN ('waiting', 'read', 'unreadable', 'set aside')),
    reason TEXT NOT NULL,
    format TEXT NOT NULL,
    first_s REAL,  -- the first and last sample that has a clock time
    last_s REAL,
    UNIQUE (person, path)
);
CREATE INDEX uploads_by_status ON uploads (status);

CREATE TABLE withdrawals (
    number INTEGER PRIMARY KEY,
    id_digest TEXT NOT NULL UNIQUE,
    withdrawn_s REAL NOT NULL,
    is_finished INTEGER NOT NULL DEFAULT 0
);

CREATE TABLE staff (
    name TEXT PRIMARY KEY,
    password_hash TEXT NOT NULL
);

CREATE TABLE sessions (
    token_hash TEXT PRIMARY KEY,
    staff TEXT NOT NULL REFERENCES staff ON DELETE CASCADE,
    csrf TEXT NOT NULL,
    expires_s REAL NOT NULL
);

-- It outlasts a withdrawal, so it has the person's number and never their id or any health data.
CREATE TABLE audit (
    id INTEGER PRIMARY KEY,
    time_s REAL NOT NULL,
    actor TEXT NOT NULL,
    action TEXT NOT NULL,
    about INTEGER
);

CREATE TABLE lab_sessions (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    person INTEGER REFERENCES people ON DELETE CASCADE,  -- NULL in a rehearsal
    protocol TEXT NOT NULL,
    title TEXT NOT NULL,
    task TEXT NOT NULL,
    source TEXT NOT NULL CHECK (source IN ('strap', 'recorder', 'simulated')),
    seed TEXT NOT NULL,
    block_order TEXT NOT NULL,  -- JSON: the protocol's blocks, numbered from 0
    steps TEXT NOT NULL,  -- JSON: the schedule
    display TEXT NOT NULL,  -- JSON: words, pictures and the reward, as they were on that day
    created_s REAL NOT NULL,
    code TEXT UNIQUE,  -- pairs one screen, once
    code_expires_s REAL,
    token_hash TEXT UNIQUE,  -- the screen's
    contact_s REAL,  -- when the screen last called
    screen_problem TEXT NOT NULL DEFAULT '',
    outcome TEXT NOT NULL DEFAULT '',  -- 'finished', or 'stopped' and why
    ended_s REAL,
    filed_event INTEGER NOT NULL DEFAULT 0,  -- beats up to this event are in a file
    has_beats_to_file INTEGER NOT NULL DEFAULT 0,
    marker_s REAL,
    clock_shift_s REAL  -- added to the times of a device that records on its own
);
CREATE INDEX lab_sessions_by_person ON lab_sessions (person);

CREATE TABLE lab_events (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    session INTEGER NOT NULL REFERENCES lab_sessions ON DELETE CASCADE,
    key TEXT NOT NULL,  -- chosen by the screen, so that a repeat is known
    step INTEGER NOT NULL,
    kind TEXT NOT NULL,
    time_s REAL NOT NULL,
    content TEXT NOT NULL,  -- JSON
    UNIQUE (session, key)
);
CREATE INDEX lab_events_by_kind ON lab_events (session, kind, time_s);
