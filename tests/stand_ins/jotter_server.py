"""The server that docs/reference/extending.md drives, on the MCP SDK. With a port as its argument, it serves HTTP."""

import os
import sqlite3
import sys
import uuid

from mcp.server.mcpserver import Context, MCPServer

server = MCPServer("jotter")
db = sqlite3.connect(os.environ["JOTTER_DB"], isolation_level=None)
db.execute("CREATE TABLE IF NOT EXISTS notes (id, text, book)")


@server.tool()
async def add_note(text: str, book: str) -> dict[str, str]:
    note = {"id": uuid.uuid4().hex, "text": text, "book": book}
    db.execute("INSERT INTO notes VALUES (:id, :text, :book)", note)
    return note


@server.tool()
async def search_notes(query: str, book: str, limit: int) -> list[dict[str, str]]:
    words = set(query.lower().split())
    notes = [{"id": key, "text": text} for key, text in db.execute("SELECT id, text FROM notes WHERE book = ?", [book])]
    return sorted(notes, key=lambda note: -len(words & set(note["text"].lower().split())))[:limit]


@server.tool()
async def count_notes() -> int:
    return db.execute("SELECT count(*) FROM notes").fetchone()[0]


@server.tool()
async def delete_note(id: str) -> str:
    db.execute("DELETE FROM notes WHERE id = ?", [id])
    return "Deleted."


@server.tool()
async def header(name: str, context: Context) -> str:
    return context.request_context.request.headers[name]


if sys.argv[1:]:
    server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[1]), streamable_http_path="/rpc")
else:
    server.run()
