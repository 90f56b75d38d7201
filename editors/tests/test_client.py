"""`capcard lsp` under pytest-lsp, which checks each reply against what the editor can take."""

import asyncio
import os

import pytest
import pytest_lsp
from lsprotocol import types as lsp

SERVER = pytest_lsp.ClientServerConfig(server_command=[os.environ["CAPCARD"], "lsp", "--stdio"])
RULE = "    rules: [{reason: r, require: size('😀') < args.amont}]"
LINES = [
    "name: shop",
    "denied: [shell]",
    "let: {idle: '1'}",
    "tools:",
    "  - name: refund",
    "    args: {properties: {amount: {type: number}}, required: [amount]}",
    RULE,
    "loops: {desk: {tools: [refund]}}",
]
CARD = "\r\n".join(LINES)


@pytest_lsp.fixture(config=SERVER, params=["neovim", "visual-studio-code"])
async def client(request, lsp_client: pytest_lsp.LanguageClient):
    capabilities = pytest_lsp.client_capabilities(request.param)
    await lsp_client.initialize_session(lsp.InitializeParams(capabilities=capabilities))
    yield
    await lsp_client.shutdown_session()


def at(line, before):
    return lsp.Position(line, len(before.encode("utf-16-le")) // 2)


async def published(client, uri):
    waiting = client.wait_for_notification(lsp.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)
    await asyncio.wait_for(waiting, 20)
    return client.diagnostics[uri]


@pytest.mark.asyncio
async def test_a_mistake_is_shown_completed_and_explained(client, tmp_path):
    uri = (tmp_path / "shop.yaml").as_uri()
    document = lsp.TextDocumentIdentifier(uri)
    opened = lsp.TextDocumentItem(uri, "yaml", 1, CARD)
    client.text_document_did_open(lsp.DidOpenTextDocumentParams(opened))
    (mistake,) = await published(client, uri)
    assert mistake.code == "unknown-name"
    assert mistake.range == lsp.Range(at(6, RULE.split("args")[0]), at(6, RULE[:-2]))

    cursor = mistake.range.end
    items = await client.text_document_completion_async(lsp.CompletionParams(document, cursor))
    edit = next(item.text_edit for item in items if item.label == "amount")
    change = lsp.TextDocumentContentChangePartial(range=edit.range, text=edit.new_text)
    changed = lsp.VersionedTextDocumentIdentifier(version=2, uri=uri)
    client.text_document_did_change(lsp.DidChangeTextDocumentParams(changed, [change]))
    found = {it.code: it for it in await published(client, uri)}
    assert "unknown-name" not in found

    hover = await client.text_document_hover_async(lsp.HoverParams(document, cursor))
    assert hover.contents.value == "`args.amount` is a number."

    selector = lsp.DefinitionParams(document, at(7, "loops: {desk: {tools: [ref"))
    (tool,) = await client.text_document_definition_async(selector)
    assert (tool.uri, tool.range.start) == (uri, at(4, "  - name: "))

    idle = found["unused-let"]
    asked = lsp.CodeActionParams(document, idle.range, lsp.CodeActionContext([idle]))
    (action,) = await client.text_document_code_action_async(asked)
    assert action.edit.changes[uri][0].range.end.line in (2, 3)


@pytest.mark.asyncio
async def test_a_change_on_the_disk_is_noticed_unreported(client, tmp_path):
    uri = (tmp_path / "shop.yaml").as_uri()
    opened = lsp.TextDocumentItem(uri, "yaml", 1, "name: shop\nextends: base.yaml\ntools: []")
    client.text_document_did_open(lsp.DidOpenTextDocumentParams(opened))
    assert [it.code for it in await published(client, uri)] == ["missing-file"]

    (tmp_path / "base.yaml").write_text("name: base\ndenied: [shell]")
    assert "missing-file" not in [it.code for it in await published(client, uri)]
