CREATE TABLE IF NOT EXISTS memories (id TEXT PRIMARY KEY, fields TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS edges (
    id TEXT PRIMARY KEY,
    from_memory_id TEXT NOT NULL REFERENCES memories,
    to_memory_id TEXT NOT NULL REFERENCES memories,
    edge_type TEXT NOT NULL,
    weight REAL NOT NULL
);
