// Makes calls with the official TypeScript client, and prints what came back.
// The one argument is a JSON plan; tests/tests/it/mcp/official.rs writes it and checks the report.

import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

interface Plan {
  command: string;
  args: string[];
  url?: string;
  token?: string;
  mode: "legacy" | "auto";
  calls: { name: string; arguments: Record<string, unknown>; approve: boolean }[];
}

const plan: Plan = JSON.parse(process.argv[2]);
const client = new Client(
  { name: "typescript", version: "1" },
  { capabilities: { elicitation: { form: {} } }, versionNegotiation: { mode: plan.mode } },
);

let questions: string[] = [];
let approve = false;
client.setRequestHandler("elicitation/create", async (request) => {
  questions.push(request.params.message);
  return { action: "accept", content: { approve } };
});

const requestInit = { headers: { Authorization: `Bearer ${plan.token}` } };
await client.connect(
  plan.url
    ? new StreamableHTTPClientTransport(new URL(plan.url), { requestInit })
    : new StdioClientTransport({ command: plan.command, args: plan.args }),
);
const tools = (await client.listTools()).tools.map((tool) => tool.name);
const results: { result: unknown; questions: string[] }[] = [];
for (const call of plan.calls) {
  questions = [];
  approve = call.approve;
  const result = await client.callTool({ name: call.name, arguments: call.arguments });
  results.push({ result, questions });
}
console.log(JSON.stringify({ version: client.getNegotiatedProtocolVersion(), tools, results }));
await client.close();
