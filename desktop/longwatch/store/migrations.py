"""The database's format. A released migration is never edited: add the next one.

A row keeps its record as JSON in `body`. The other columns repeat what is searched or sorted by.
"""

from typing import Final

MIGRATIONS: Final = (
    """
    CREATE TABLE chats (
        id TEXT PRIMARY KEY,
        updated_at REAL NOT NULL,
        lead TEXT,
        body TEXT NOT NULL
    );
    CREATE INDEX chats_by_lead ON chats (lead) WHERE lead IS NOT NULL;
    CREATE TABLE events (
        chat TEXT NOT NULL REFERENCES chats ON DELETE CASCADE,
        number INTEGER NOT NULL,
        at REAL NOT NULL,
        run TEXT,
        type TEXT NOT NULL,
        body TEXT NOT NULL,
        PRIMARY KEY (chat, number)
    );
    CREATE TABLE indexed (
        id INTEGER PRIMARY KEY,
        chat TEXT NOT NULL REFERENCES chats ON DELETE CASCADE,
        number INTEGER NOT NULL
    );
    CREATE INDEX indexed_by_chat ON indexed (chat, number);
    CREATE VIRTUAL TABLE search USING fts5(words, columnsize = 0, tokenize = "ascii tokenchars '+#'");
    CREATE TRIGGER unindex AFTER DELETE ON indexed BEGIN
        DELETE FROM search WHERE rowid = old.id;
    END;
    CREATE TABLE drafts (
        position INTEGER PRIMARY KEY,
        chat TEXT NOT NULL REFERENCES chats ON DELETE CASCADE,
        body TEXT NOT NULL
    );
    CREATE TABLE runs (
        position INTEGER PRIMARY KEY,
        id TEXT NOT NULL UNIQUE,
        chat TEXT NOT NULL REFERENCES chats ON DELETE CASCADE,
        parent TEXT,
        kind TEXT NOT NULL,
        status TEXT NOT NULL,
        title TEXT NOT NULL,
        tokens INTEGER NOT NULL,
        cost REAL,
        ended_at REAL,
        listed INTEGER NOT NULL,
        body TEXT NOT NULL
    );
    CREATE INDEX runs_by_chat ON runs (chat);
    CREATE INDEX runs_by_parent ON runs (parent) WHERE parent IS NOT NULL;
    CREATE INDEX runs_unended ON runs (position) WHERE ended_at IS NULL;
    CREATE INDEX runs_finished ON runs (ended_at) WHERE listed;
    CREATE INDEX runs_totals ON runs (status, kind, tokens, cost);
    CREATE TABLE letters (
        position INTEGER PRIMARY KEY,
        key TEXT NOT NULL,
        chat TEXT NOT NULL REFERENCES chats ON DELETE CASCADE,
        crew TEXT NOT NULL,
        kind TEXT NOT NULL,
        taken_by TEXT,
        body TEXT NOT NULL,
        UNIQUE (key, chat)
    );
    CREATE INDEX letters_by_chat ON letters (chat, taken_by);
    CREATE INDEX letters_by_crew ON letters (crew);
    CREATE TABLE schedules (
        position INTEGER PRIMARY KEY,
        id TEXT NOT NULL UNIQUE,
        body TEXT NOT NULL
    );
    CREATE TABLE prompts (
        position INTEGER PRIMARY KEY,
        id TEXT NOT NULL UNIQUE,
        chat TEXT REFERENCES chats ON DELETE CASCADE,
        call TEXT,
        open INTEGER NOT NULL,
        body TEXT NOT NULL
    );
    CREATE INDEX prompts_by_call ON prompts (chat, call);
    CREATE INDEX prompts_open ON prompts (position) WHERE open;
    CREATE TABLE blob_owners (
        chat TEXT NOT NULL REFERENCES chats ON DELETE CASCADE,
        hash TEXT NOT NULL,
        PRIMARY KEY (chat, hash)
    ) WITHOUT ROWID;
    CREATE INDEX blob_owners_by_hash ON blob_owners (hash);
    CREATE TABLE staged (
        id TEXT PRIMARY KEY,
        at REAL NOT NULL,
        body TEXT NOT NULL
    );
    CREATE TABLE staged_blobs (
        staged TEXT NOT NULL REFERENCES staged ON DELETE CASCADE,
        hash TEXT NOT NULL,
        PRIMARY KEY (staged, hash)
    ) WITHOUT ROWID;
    CREATE INDEX staged_blobs_by_hash ON staged_blobs (hash);
    CREATE TABLE spending (
        day TEXT NOT NULL,
        model TEXT NOT NULL,
        body TEXT NOT NULL,
        PRIMARY KEY (day, model)
    ) WITHOUT ROWID;
    CREATE TABLE receipts (
        request TEXT PRIMARY KEY,
        at REAL NOT NULL,
        result TEXT
    );
    CREATE INDEX receipts_by_time ON receipts (at);
    CREATE TABLE plugin_values (
        plugin TEXT NOT NULL,
        key TEXT NOT NULL,
        value TEXT NOT NULL,
        PRIMARY KEY (plugin, key)
    );
    CREATE TABLE sandboxes (
        folder TEXT PRIMARY KEY,
        body TEXT NOT NULL
    );
    CREATE TABLE restarts (
        position INTEGER PRIMARY KEY,
        id TEXT NOT NULL UNIQUE,
        folder TEXT NOT NULL,
        ended INTEGER NOT NULL,
        body TEXT NOT NULL
    );
    CREATE TABLE sheets (
        run TEXT PRIMARY KEY REFERENCES runs (id) ON DELETE CASCADE,
        body TEXT NOT NULL
    );
    CREATE TABLE heartbeat (at REAL NOT NULL);
    INSERT INTO heartbeat VALUES (0);
    """,
)

SNAPSHOT_MIGRATIONS: Final = (
    """
    PRAGMA auto_vacuum = FULL;
    CREATE TABLE contents (hash TEXT PRIMARY KEY, bytes BLOB NOT NULL);
    CREATE TABLE folders (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, at REAL NOT NULL);
    CREATE TABLE seen (
        folder INTEGER NOT NULL REFERENCES folders ON DELETE CASCADE,
        path BLOB NOT NULL,
        node TEXT NOT NULL,
        stamp TEXT,
        rules TEXT NOT NULL,
        PRIMARY KEY (folder, path)
    ) WITHOUT ROWID;
    CREATE TABLE steps (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        folder TEXT NOT NULL,
        chat TEXT NOT NULL,
        run TEXT,
        number INTEGER NOT NULL,
        target BLOB,
        lead_chat TEXT,
        lead_run TEXT,
        lead_number INTEGER,
        state TEXT NOT NULL,
        at REAL NOT NULL
    );
    CREATE INDEX steps_by_chat ON steps (chat);
    CREATE INDEX steps_by_lead ON steps (lead_chat);
    CREATE TABLE edits (
        id INTEGER PRIMARY KEY,
        step INTEGER NOT NULL REFERENCES steps ON DELETE CASCADE,
        path BLOB NOT NULL,
        before TEXT,
        after TEXT,
        shared INTEGER NOT NULL,
        undone INTEGER NOT NULL DEFAULT FALSE,
        turned_by INTEGER
    );
    CREATE INDEX edits_by_step ON edits (step);
    CREATE INDEX edits_being_turned ON edits (turned_by) WHERE turned_by IS NOT NULL;
    """,
    """
    CREATE TABLE large_files (name TEXT PRIMARY KEY, size INTEGER NOT NULL) WITHOUT ROWID;
    CREATE TABLE digests (name TEXT PRIMARY KEY, digest TEXT NOT NULL) WITHOUT ROWID;
    ALTER TABLE edits ADD COLUMN in_place INTEGER NOT NULL DEFAULT FALSE;
    CREATE TABLE undo_writes (
        edit INTEGER PRIMARY KEY REFERENCES edits ON DELETE CASCADE, chain TEXT, before TEXT, after TEXT
    );
    """,
)
