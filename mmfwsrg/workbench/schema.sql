CREATE TABLE settings (key TEXT PRIMARY KEY, value NOT NULL);

-- A case whose files change gets a new row, so that no box can pass to other images.
CREATE TABLE cases (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL,
    stamp TEXT NOT NULL,                    -- of its files' sizes and times
    position INTEGER NOT NULL,
    frames INTEGER NOT NULL,
    present INTEGER NOT NULL DEFAULT 1,
    error TEXT,
    state TEXT NOT NULL DEFAULT 'new',      -- new, edited, reviewed or recheck
    unfamiliar INTEGER NOT NULL DEFAULT 0,
    version INTEGER NOT NULL DEFAULT 0,     -- of the model that its scores and text are from
    sketched INTEGER NOT NULL DEFAULT 0,
    priority REAL,                          -- its estimated score under the last lesson
    text TEXT NOT NULL DEFAULT ''           -- its name and report, for searching
);
CREATE INDEX cases_by_name ON cases (name);

CREATE TABLE frames (case_id INTEGER PRIMARY KEY REFERENCES cases, content TEXT NOT NULL);

-- What people did. All below `diseases` can be computed again.
CREATE TABLE reviews (
    case_id INTEGER PRIMARY KEY REFERENCES cases,
    revision INTEGER NOT NULL,
    digest TEXT NOT NULL,                   -- of the files that the person saw
    content TEXT NOT NULL
);

CREATE TABLE diseases (
    name TEXT PRIMARY KEY,
    colour TEXT NOT NULL,
    stale INTEGER NOT NULL DEFAULT 0,       -- its examples changed after its lesson
    assessment TEXT,
    lesson BLOB
);

-- What each review holds of each disease.
CREATE TABLE examples (
    disease TEXT NOT NULL,
    case_id INTEGER NOT NULL REFERENCES cases,
    boxes INTEGER NOT NULL,
    rejected INTEGER NOT NULL,
    PRIMARY KEY (disease, case_id)
) WITHOUT ROWID;

CREATE TABLE lesions (
    case_id INTEGER PRIMARY KEY REFERENCES cases,
    version INTEGER NOT NULL,
    content TEXT NOT NULL
);

-- The best lesion of each disease in each case.
CREATE TABLE scores (
    case_id INTEGER NOT NULL REFERENCES cases,
    disease TEXT NOT NULL,
    score REAL NOT NULL,
    found INTEGER NOT NULL,
    kind TEXT NOT NULL,                     -- estimate, model or person
    frame INTEGER,
    bbox TEXT,
    PRIMARY KEY (case_id, disease)
) WITHOUT ROWID;
