"""`memlab mcp`, driven over stdio by the SDK's own client."""

import asyncio
import os
import sys

from mcp import Client, StdioServerParameters

from memlab import Memory


def test_a_client_recalls_searches_remembers_and_forgets_within_one_scope(tmp_path):
    path = tmp_path / "chat.db"
    with Memory(path) as memory:
        memory.add("The spare key is under the green flowerpot. 🌱", id="key", scope="ana")
        memory.add("My spare key is in the shed.", id="other", scope="bo")
    command = ["-m", "memlab", "mcp", "--db", str(path), "--scope", "ana"]

    async def talk():
        server = StdioServerParameters(command=sys.executable, args=command, env=dict(os.environ))
        async with Client(server) as client:

            async def call(tool, **arguments):
                result = await client.call_tool(tool, arguments)
                assert not result.is_error, result.content
                return result.structured_content["result"] if tool != "recall" else result.content[0].text

            tools = (await client.list_tools()).tools
            assert [tool.name for tool in tools] == ["recall", "search", "remember", "forget"]
            assert [hit["id"] for hit in await call("search", query="spare key")] == ["key"]
            assert "flowerpot. 🌱" in await call("recall", query="Where is the spare key?")
            fact = await call("remember", text="I am allergic to peanuts.")
            assert "peanuts" in await call("recall", query="What am I allergic to?")
            assert await call("forget", ids=["key", "other", fact]) == 2
            assert await call("search", query="spare key") == []
            refused = await client.call_tool("search", {"query": "key", "k": -1})
            assert refused.is_error and "k must be a whole number" in refused.content[0].text

    asyncio.run(talk())
    with Memory(path) as memory:
        assert memory.frame("turns")["id"].tolist() == ["other"]
