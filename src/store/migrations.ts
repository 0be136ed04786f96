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
  `
  CREATE TABLE tallies (
    curriculum TEXT NOT NULL,
    epoch INTEGER NOT NULL,
    task TEXT NOT NULL,
    wrapped INTEGER NOT NULL,
    episodes INTEGER NOT NULL,
    wins INTEGER NOT NULL,
    judged INTEGER NOT NULL,
    faults INTEGER NOT NULL,
    steps INTEGER NOT NULL,
    replayed INTEGER NOT NULL,
    PRIMARY KEY (curriculum, epoch, task, wrapped)
  ) STRICT, WITHOUT ROWID;
  CREATE INDEX tallies_of_all_tasks ON tallies (curriculum, epoch) WHERE task = '';
  CREATE TABLE samples (id TEXT PRIMARY KEY, gzip BLOB NOT NULL) STRICT;
  CREATE TABLE episodes (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    recorded_at TEXT NOT NULL,
    source TEXT NOT NULL,
    environment TEXT NOT NULL,
    curriculum TEXT,
    epoch INTEGER,
    task TEXT NOT NULL,
    wrapper_set TEXT,
    outcome TEXT NOT NULL,
    steps INTEGER NOT NULL,
    env_return REAL
  ) STRICT;
  CREATE INDEX episodes_by_epoch ON episodes (curriculum, epoch, source);
  CREATE TRIGGER trace_deleted AFTER DELETE ON traces BEGIN DELETE FROM episodes WHERE id = old.id; END;
  CREATE TRIGGER sample_deleted AFTER DELETE ON samples BEGIN DELETE FROM episodes WHERE id = old.id; END;
  INSERT INTO episodes
    SELECT NULL, id, recorded_at, 'recorded', json ->> 'env', NULL, json ->> 'epoch',
      coalesce(json ->> 'task', 'seed ' || coalesce(json ->> '$.seed."$int"', json ->> 'seed')),
      NULL,
      CASE json ->> '$.result.success' WHEN 1 THEN 'success' WHEN 0 THEN 'failure'
        ELSE iif(json ->> '$.steps[#-1].fault' IS NULL, 'unknown', 'fault') END,
      json_array_length(json, '$.steps'),
      iif(json_type(json, '$.result.env_return') = 'object', NULL, json ->> '$.result.env_return')
    FROM traces WHERE iif(json_valid(json), json ->> 'format' = 'rigline-trace', 0)
    ORDER BY recorded_at;
  `,
  `
  CREATE INDEX episodes_by_task ON episodes (task, curriculum, outcome, source, epoch);
  CREATE INDEX episodes_by_set ON episodes (wrapper_set, curriculum, outcome, source);
  CREATE INDEX episodes_by_outcome ON episodes (outcome, curriculum, source, epoch);
  `,
  `
  CREATE TABLE training_episodes (
    number INTEGER PRIMARY KEY,
    curriculum TEXT NOT NULL,
    json TEXT NOT NULL
  ) STRICT;
  CREATE INDEX training_episodes_by_curriculum ON training_episodes (curriculum);
  `,
  `
  CREATE TABLE trace_arrays (
    trace TEXT NOT NULL,
    hash TEXT NOT NULL,
    bytes BLOB NOT NULL,
    PRIMARY KEY (trace, hash)
  ) STRICT;
  CREATE TRIGGER trace_arrays_deleted AFTER DELETE ON traces BEGIN DELETE FROM trace_arrays WHERE trace = old.id; END;
  `,
  `
  CREATE TABLE evaluations (
    number INTEGER PRIMARY KEY,
    curriculum TEXT NOT NULL,
    epoch INTEGER NOT NULL,
    evaluated_at TEXT NOT NULL,
    trainer_steps INTEGER NOT NULL,
    seconds REAL NOT NULL,
    json TEXT NOT NULL
  ) STRICT;
  CREATE INDEX evaluations_by_curriculum ON evaluations (curriculum);
  CREATE TABLE round_progress (
    curriculum TEXT NOT NULL,
    epoch INTEGER NOT NULL,
    trainer_steps INTEGER NOT NULL,
    seconds REAL NOT NULL,
    PRIMARY KEY (curriculum, epoch)
  ) STRICT, WITHOUT ROWID;
  CREATE TABLE clocks (curriculum TEXT PRIMARY KEY, seconds REAL NOT NULL) STRICT;
  INSERT INTO clocks
    SELECT curriculum, coalesce((julianday(max(started_at)) - julianday(min(started_at))) * 86400, 0)
    FROM epochs GROUP BY curriculum;
  -- A round's samples move from the epoch that it ended to the one that it started.
  UPDATE episodes SET epoch = epoch + 1
    WHERE source IN ('observe', 'validate', 'held_out') AND id IN (SELECT id FROM samples);
  `,
  `
  CREATE TABLE failed_rounds (
    curriculum TEXT NOT NULL,
    epoch INTEGER NOT NULL,
    seconds REAL NOT NULL,
    steps INTEGER NOT NULL,
    tokens INTEGER NOT NULL,
    money REAL
  ) STRICT;
  CREATE INDEX failed_rounds_by_curriculum ON failed_rounds (curriculum);
  `,
];
