"""Makes calls with the official Python client, and prints what came back.

The one argument is a JSON plan; tests/tests/it/mcp/official.rs writes it and checks the report.
"""

import asyncio
import json
import sys
from typing import Any

import httpx2
from mcp import Client, StdioServerParameters, types
from mcp.client.streamable_http import streamable_http_client


async def run(plan: dict[str, Any]) -> dict[str, Any]:
    questions: list[str] = []
    approves = False

    async def answer(context: object, params: types.ElicitRequestParams) -> types.ElicitResult:
        questions.append(params.message)
        return types.ElicitResult(action="accept", content={"approve": approves})

    headers = {"Authorization": f"Bearer {plan.get('token')}"}
    http = httpx2.AsyncClient(headers=headers, timeout=90, trust_env=False)
    server = (
        streamable_http_client(plan["url"], http_client=http)
        if "url" in plan
        else StdioServerParameters(command=plan["command"], args=plan["args"])
    )
    async with http, Client(server, mode=plan["mode"], elicitation_callback=answer) as client:
        tools = [tool.name for tool in (await client.list_tools()).tools]
        results = []
        for call in plan["calls"]:
            questions.clear()
            approves = call["approve"]
            result = await client.call_tool(call["name"], call["arguments"])
            dumped = result.model_dump(mode="json", by_alias=True, exclude_none=True)
            results.append({"result": dumped, "questions": list(questions)})
        return {"version": client.protocol_version, "tools": tools, "results": results}


if __name__ == "__main__":
    print(json.dumps(asyncio.run(run(json.loads(sys.argv[1])))))
