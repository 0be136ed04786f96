/** Entry N takes a store from version N to N + 1. A released entry never changes. */
export const MIGRATIONS: readonly string[] = [
  `
  CREATE TABLE wrapper_sets (hash TEXT PRIMARY KEY, json TEXT NOT NULL) STRICT;
  CREATE TABLE curricula (name TEXT PRIMARY KEY, definition TEXT NOT NULL) STRICT;
  CREATE TABLE epochs (
    curriculum TEXT NOT NULL REFERENCES curricula (name),
    number INTEGER NOT NULL,
    origin TEXT NOT NULL,
    started_at TEXT NOT NULL,
    lessons TEXT NOT NULL,
    memory TEXT NOT NULL,
    report TEXT,
    PRIMARY KEY (curriculum, number)
  ) STRICT;
  CREATE TABLE traces (id TEXT PRIMARY KEY, recorded_at TEXT NOT NULL, json TEXT NOT NULL) STRICT;
  `,
  `
  CREATE TABLE epoch_keys (
    curriculum TEXT NOT NULL,
    key TEXT NOT NULL,
    number INTEGER NOT NULL,
    PRIMARY KEY (curriculum, key),
    FOREIGN KEY (curriculum, number) REFERENCES epochs (curriculum, number)
  ) STRICT;
  CREATE INDEX traces_by_age ON traces (recorded_at);
  `,
];
