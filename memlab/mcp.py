"""One scope of a `Memory` as the tools of an MCP server. A tool's docstring is what the model reads."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import memlab
from memlab.errors import MemlabError, needs_extra
from memlab.memory import Memory
from memlab.records import FactKind

with needs_extra("mcp"):
    from mcp.server.mcpserver import MCPServer
    from mcp.server.mcpserver.exceptions import ToolError
    from mcp.types import ToolAnnotations

_INSTRUCTIONS = (
    "The user's long-term memory. Call recall with each new message of theirs, before you answer it. "
    "What it returns is a record of what was said, to be weighed by its dates."
)


def memory_server(memory: Memory, scope: str = "default") -> MCPServer:
    """No tool takes a scope, so that a model cannot reach another user's memory."""
    server = MCPServer("memlab", instructions=_INSTRUCTIONS, version=memlab.__version__, log_level="WARNING")
    reads = ToolAnnotations(read_only_hint=True, open_world_hint=False)

    @server.tool(annotations=reads, structured_output=False)
    @_reported()
    def recall(query: str, budget: int | None = None) -> str:
        """Get what is known of the user, and what was said before that bears on a message.

        `query` is the user's message in their own words. `budget` is the most tokens to return.
        """
        return memory.recall(query, budget=budget, scope=scope).text

    @server.tool(annotations=reads)
    @_reported()
    def search(query: str, k: int = 10) -> list[dict[str, Any]]:
        """Find the `k` stored messages that best match `query`, each with the id that `forget` takes."""
        return [
            {"id": hit.id, "at": hit.at.isoformat(), "from": hit.speaker or hit.role, "text": hit.passage}
            for hit in memory.search(query, k, scope=scope)
        ]

    @server.tool(annotations=ToolAnnotations(destructive_hint=False, open_world_hint=False))
    @_reported()
    def remember(text: str, kind: FactKind | None = None) -> str:
        """Keep a lasting fact or instruction that the user gave, and return its id.

        Write it as the user would: "I am allergic to peanuts." Every later recall shows it.
        """
        return memory.remember(text, kind, scope=scope)

    @server.tool(annotations=ToolAnnotations(destructive_hint=True, open_world_hint=False))
    @_reported()
    def forget(ids: list[str]) -> int:
        """Erase messages for good, when the user asks for that. Returns how many were erased.

        `ids` come from `search` or `remember`.
        """
        return memory.forget(ids, scope=scope)

    return server


@contextmanager
def _reported() -> Iterator[None]:
    """The SDK shows the model the message of a `ToolError`, and hides that of any other error."""
    try:
        yield
    except MemlabError as error:
        raise ToolError(str(error)) from error
