"""Checks capcard's wire shapes against the types of the providers' own SDKs. It sends nothing.

Reads a file with a list of exchanges, each `{provider, tools, response, said, replies}`. Prints a
list with `{error}` for each that an SDK rejects, else the `{response}` as the SDK writes it out.
"""

import json
import sys
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

import anthropic.types
import botocore.session
import google.genai.types
import mcp.types
import ollama
import openai.types.chat
import openai.types.responses
from botocore.validate import ParamValidator
from pydantic import BaseModel, TypeAdapter

Exchange = dict[str, Any]


@cache
def adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def drain(value: Any) -> None:
    """Pydantic validates an `Iterable` field only as it is read."""
    if isinstance(value, dict):
        drain(list(value.values()))
    elif isinstance(value, list | Iterator):
        for item in value:
            drain(item)


def check(kind: Any, values: list[Any]) -> None:
    for value in values:
        drain(adapter(kind).validate_python(value, extra="forbid"))


def model_api(response: type[BaseModel], tool: Any, message: Any) -> Callable[[Exchange], Any]:
    def check_exchange(exchange: Exchange) -> Any:
        check(tool, exchange["tools"])
        check(message, exchange["said"] + exchange["replies"])
        parsed = response.model_validate_json(json.dumps(exchange["response"]))
        return parsed.model_dump(mode="json")

    return check_exchange


def check_ollama(exchange: Exchange) -> Any:
    # Its client has no field for a schema's closing, and drops it; the server takes it.
    for tool in exchange["tools"]:
        tool["function"]["parameters"].pop("additionalProperties")
    return model_api(ollama.ChatResponse, ollama.Tool, ollama.Message)(exchange)


def check_bedrock(exchange: Exchange) -> Any:
    service = botocore.session.get_session().get_service_model("bedrock-runtime")
    converse = service.operation_model("Converse")
    request = {
        "modelId": "model",
        "toolConfig": {"tools": exchange["tools"]},
        "messages": exchange["said"] + exchange["replies"],
    }
    pairs = ((request, converse.input_shape), (exchange["response"], converse.output_shape))
    for value, shape in pairs:
        report = ParamValidator().validate(value, shape)
        if report.has_errors():
            raise ValueError(report.generate_report())
    return exchange["response"]


def check_mcp(exchange: Exchange) -> Any:
    check(mcp.types.Tool, exchange["tools"])
    check(mcp.types.JSONRPCResponse, exchange["replies"])
    check(mcp.types.CallToolResult, [reply["result"] for reply in exchange["replies"]])
    check(mcp.types.JSONRPCRequest, exchange["response"])
    check(mcp.types.CallToolRequestParams, [call["params"] for call in exchange["response"]])
    return exchange["response"]


CHECKS: dict[str, Callable[[Exchange], Any]] = {
    "openai": model_api(
        openai.types.chat.ChatCompletion,
        openai.types.chat.ChatCompletionFunctionToolParam,
        openai.types.chat.ChatCompletionMessageParam,
    ),
    "openai-responses": model_api(
        openai.types.responses.Response,
        openai.types.responses.FunctionToolParam,
        openai.types.responses.ResponseInputItemParam,
    ),
    "anthropic": model_api(
        anthropic.types.Message, anthropic.types.ToolParam, anthropic.types.MessageParam
    ),
    "gemini": model_api(
        google.genai.types.GenerateContentResponse,
        google.genai.types.Tool,
        google.genai.types.Content,
    ),
    "ollama": check_ollama,
    "bedrock": check_bedrock,
    "mcp": check_mcp,
}


def verdict(exchange: Exchange) -> dict[str, Any]:
    try:
        return {"response": CHECKS[exchange["provider"]](exchange)}
    except ValueError as error:
        return {"error": str(error)}


def main() -> None:
    exchanges = json.loads(Path(sys.argv[1]).read_text(encoding="utf-8"))
    json.dump([verdict(exchange) for exchange in exchanges], sys.stdout)


if __name__ == "__main__":
    main()
