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
    earlier_token_hash TEXT UNIQUE,  -- that of the screen which it replaced
    paired_s REAL,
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

-- Answers above zero to PHQ-9 item 9. Those from the study's own tables may be of someone who is not enrolled.
CREATE TABLE item9 (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    key TEXT NOT NULL UNIQUE,  -- tells an answer that was seen before
    person_id TEXT NOT NULL,
    id_digest TEXT NOT NULL,
    is_own INTEGER NOT NULL,  -- from the study's own tables
    date TEXT,
    question TEXT NOT NULL,
    answer REAL,  -- NULL if it cannot be read
    total REAL,
    doubt TEXT NOT NULL,
    noticed_s REAL NOT NULL,
    handled_s REAL,
    handled_by TEXT
);
CREATE INDEX item9_by_person ON item9 (id_digest);

-- In the answer's own transaction, so that no failure can come between the answer and the team.
CREATE TRIGGER item9_of_an_answer AFTER INSERT ON answers
WHEN new.kind = 'phq9' AND json_extract(new.content, '$[8]') > 0
BEGIN
    INSERT INTO item9 (key, person_id, id_digest, is_own, date, question, answer, total, doubt, noticed_s)
    SELECT 'answer ' || new.id, id, id_digest, 0, substr(new.given, 1, 10), 'PHQ-9 item 9',
        json_extract(new.content, '$[8]'), (SELECT sum(value) FROM json_each(new.content) HAVING count(value) = 9), '',
        new.received_s
    FROM people WHERE number = new.person;
END;

-- The work in the background. `problem` is that of the last run, and `notes` are of the last that succeeded.
CREATE TABLE jobs (
    name TEXT PRIMARY KEY,
    asked_s REAL,
    started_s REAL,
    ended_s REAL,
    succeeded_s REAL,
    problem TEXT NOT NULL DEFAULT '',
    notes TEXT NOT NULL DEFAULT ''
);

CREATE TRIGGER after_a_withdrawal AFTER INSERT ON withdrawals
BEGIN
    -- The team learns that an answer went unhandled, but not whose, which or of when.
    INSERT INTO item9 (key, person_id, id_digest, is_own, question, doubt, noticed_s)
    SELECT 'withdrawn ' || hex(randomblob(16)), '', '', 0, '', '', 0
    WHERE EXISTS (SELECT 1 FROM item9 WHERE id_digest = new.id_digest AND handled_s IS NULL);
    DELETE FROM item9 WHERE id_digest = new.id_digest;
    -- That an answer of theirs needed handling is health data.
    UPDATE audit SET about = NULL WHERE about = new.number AND action LIKE 'marked an answer as %';
    -- A failure's message may name them.
    UPDATE jobs SET problem = 'It failed, and is being tried again.', asked_s = new.withdrawn_s WHERE problem != '';
END;

CREATE TABLE compliance (
    person INTEGER PRIMARY KEY REFERENCES people ON DELETE CASCADE,
    timezone TEXT,
    wear_hours REAL,
    answers INTEGER NOT NULL,
    answers_due INTEGER NOT NULL,
    answer_rate REAL,
    last_answer TEXT,
    last_sample_s REAL,
    low_wear INTEGER NOT NULL,
    few_answers INTEGER NOT NULL,
    days TEXT NOT NULL  -- JSON: the date, the hours of wear, and whether they answered
);
CREATE INDEX uploads_by_time ON uploads (person, received_s, last_s);

-- The next four hold what the model gave last night.
CREATE TABLE forecasts (
    person INTEGER NOT NULL REFERENCES people ON DELETE CASCADE,
    date TEXT NOT NULL,
    label TEXT NOT NULL,
    forecast REAL,
    low REAL,
    high REAL,
    basis TEXT
);
CREATE INDEX forecasts_by_person ON forecasts (person);

CREATE TABLE screenings (
    person INTEGER NOT NULL REFERENCES people ON DELETE CASCADE,
    date TEXT NOT NULL,
    outcome TEXT NOT NULL,
    probability REAL,
    is_positive INTEGER,
    reason TEXT NOT NULL
);
CREATE INDEX screenings_by_person ON screenings (person);

CREATE TABLE alerts (
    person INTEGER NOT NULL REFERENCES people ON DELETE CASCADE,
    date TEXT NOT NULL,
    alert TEXT NOT NULL,
    since TEXT NOT NULL,
    detail TEXT NOT NULL
);
CREATE INDEX alerts_by_person ON alerts (person);

CREATE TABLE model_notes (
    person INTEGER NOT NULL REFERENCES people ON DELETE CASCADE,
    note TEXT NOT NULL
);
CREATE INDEX model_notes_by_person ON model_notes (person);

-- Each mail that was tried. One to the team has no person.
CREATE TABLE mail (
    key TEXT PRIMARY KEY,  -- to whom, and on what occasion
    person INTEGER REFERENCES people ON DELETE CASCADE,
    failures INTEGER NOT NULL,
    tried_s REAL NOT NULL,
    retry_s REAL,  -- NULL unless it is to be tried again
    problem TEXT NOT NULL
);
CREATE INDEX mail_by_person ON mail (person);
CREATE INDEX audit_by_person ON audit (about);
