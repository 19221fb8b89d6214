"""The file format, as the migrations that build it. `PRAGMA user_version` counts those applied."""

APPLICATION_ID = int.from_bytes(b"MLAB")

# Each write raises its scope's `version` and stamps the rows that it touches, so that a process catches up
# by reading what is newer than it has seen. Erasure changes the scope's `epoch`, which makes all start over.
# Times are microseconds since 1970 in UTC.
MIGRATIONS: tuple[tuple[str, ...], ...] = (
    (
        "CREATE TABLE meta (key TEXT PRIMARY KEY, value NOT NULL)",
        "CREATE TABLE scopes (scope TEXT PRIMARY KEY, epoch INTEGER NOT NULL, version INTEGER NOT NULL)",
        """CREATE TABLE turns (
            seq INTEGER PRIMARY KEY AUTOINCREMENT, scope TEXT NOT NULL, version INTEGER NOT NULL,
            id TEXT NOT NULL, session TEXT NOT NULL, role TEXT NOT NULL, speaker TEXT,
            at INTEGER NOT NULL, utc_offset INTEGER NOT NULL, entities TEXT NOT NULL, text TEXT NOT NULL,
            UNIQUE (scope, id))""",
        "CREATE INDEX turns_by_version ON turns (scope, version)",
        "CREATE INDEX turns_by_session ON turns (scope, session)",
        """CREATE TABLE passages (
            turn INTEGER NOT NULL REFERENCES turns ON DELETE CASCADE, start INTEGER NOT NULL,
            stop INTEGER NOT NULL, first_day INTEGER NOT NULL, last_day INTEGER NOT NULL,
            asks REAL NOT NULL, personal REAL NOT NULL, terms TEXT NOT NULL,
            vector BLOB NOT NULL, codes BLOB NOT NULL, PRIMARY KEY (turn, start))""",
        """CREATE TABLE statements (
            turn INTEGER NOT NULL REFERENCES turns ON DELETE CASCADE, scope TEXT NOT NULL,
            version INTEGER NOT NULL, text TEXT NOT NULL, kind TEXT NOT NULL, matter TEXT NOT NULL,
            value TEXT NOT NULL, confidence REAL NOT NULL, past INTEGER NOT NULL, holds_from INTEGER NOT NULL,
            confirmed INTEGER NOT NULL, expires INTEGER, PRIMARY KEY (turn, matter, value))""",
        "CREATE INDEX statements_by_version ON statements (scope, version)",
        """CREATE TABLE episodes (
            scope TEXT NOT NULL, version INTEGER NOT NULL, session TEXT NOT NULL,
            last_turn INTEGER NOT NULL, content TEXT NOT NULL, PRIMARY KEY (scope, session, last_turn))""",
        "CREATE INDEX episodes_by_version ON episodes (scope, version)",
        """CREATE TABLE uses (
            turn INTEGER PRIMARY KEY REFERENCES turns ON DELETE CASCADE, scope TEXT NOT NULL,
            version INTEGER NOT NULL, count INTEGER NOT NULL, last INTEGER NOT NULL)""",
        "CREATE INDEX uses_by_version ON uses (scope, version)",
        """CREATE TABLE awaiting_extraction (
            turn INTEGER PRIMARY KEY REFERENCES turns ON DELETE CASCADE)""",
    ),
)
