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
