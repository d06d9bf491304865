-- This schema is a stored format: existing journals have these table, column, index and trigger names.

-- `body` is the record's exact JSON, and `hash` is keccak256(previous hash || body).
-- The index columns, `time` to `id_prefix`, are derived from those two. `belay verify` re-derives them.
CREATE TABLE records (
    seq       INTEGER PRIMARY KEY,
    time      INTEGER NOT NULL,
    state     TEXT NOT NULL,
    kind      TEXT NOT NULL,
    verdict   TEXT NOT NULL, -- empty unless `kind` is 'decision'
    decision  INTEGER,
    id_prefix INTEGER,       -- the first four bytes of `hash`; set only on a decision's first record
    hash      BLOB NOT NULL,
    body      TEXT NOT NULL
);
CREATE INDEX records_by_filter ON records (state, verdict, time);
CREATE INDEX records_by_kind ON records (kind) WHERE verdict = '';
CREATE INDEX records_by_decision ON records (decision) WHERE decision IS NOT NULL;
CREATE INDEX records_by_id ON records (id_prefix) WHERE id_prefix IS NOT NULL;

CREATE TRIGGER records_are_never_changed BEFORE UPDATE ON records
BEGIN SELECT RAISE(ABORT, 'the journal is append-only'); END;
CREATE TRIGGER records_are_never_removed BEFORE DELETE ON records
BEGIN SELECT RAISE(ABORT, 'the journal is append-only'); END;

-- Maps each mandate hash and grant number to the record that contains it.
CREATE TABLE terms (seq INTEGER PRIMARY KEY, mandate_hash BLOB NOT NULL, grant_number INTEGER);
CREATE INDEX terms_by_mandate ON terms (mandate_hash);
CREATE INDEX terms_by_grant ON terms (grant_number);

-- Appends continue from this row, not from the last record, so truncating `records` leaves a permanent gap in `seq`.
CREATE TABLE head (seq INTEGER NOT NULL, hash BLOB NOT NULL, decisions INTEGER NOT NULL);
INSERT INTO head VALUES (0, zeroblob(32), 0);

-- `memory` is the agent's serialized state as of record `seq`.
CREATE TABLE checkpoint (only_row INTEGER PRIMARY KEY CHECK (only_row = 1), seq INTEGER NOT NULL, memory TEXT NOT NULL);

-- `request` is set to NULL when `reply` is written.
CREATE TABLE inbox (
    arrival   INTEGER PRIMARY KEY,
    id        TEXT NOT NULL UNIQUE,
    posted_at INTEGER NOT NULL,
    request   TEXT,
    reply     TEXT
);
CREATE INDEX inbox_waiting ON inbox (arrival) WHERE reply IS NULL;
