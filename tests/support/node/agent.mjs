// An agent on the official TypeScript client: node agent.mjs URL TOKEN CONTRACT
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const [url, token, contract] = process.argv.slice(2);
const client = new Client({ name: "sample agent", version: "1" });
const requestInit = { headers: { Authorization: `Bearer ${token}` } };
await client.connect(new StreamableHTTPClientTransport(new URL(url), { requestInit }));

const call = async (name, given) =>
  JSON.parse((await client.callTool({ name: `scanledger_${name}`, arguments: given })).content[0].text);

const tools = (await client.listTools()).tools.map((tool) => tool.name);
const { receipt_id } = await call("run_scan", { contract: JSON.parse(contract), idempotency_key: "scan" });
const receipt = await call("get_receipt", { receipt_id });
const asked = { action: "notify", reason: "They are large.", payload: '{"account": "{id}"}', idempotency_key: "act" };
console.log(JSON.stringify([tools, receipt, await call("propose_action", { receipt_id, ...asked })]));
await client.close();
