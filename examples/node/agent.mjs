// Three refunds from Node 18 or later: one runs, its repeat is denied, and one waits for a person.
//   tracekit serve --guards examples/node/guards.yaml &
//   node examples/node/agent.mjs
import { randomUUID } from "node:crypto";

const server = process.argv[2] ?? "http://127.0.0.1:4318";
let token = process.env.TRACEKIT_SERVE_TOKEN ?? "";

// A request that gets no reply is sent again under the same key, so it takes effect once.
async function send(path, body, key = randomUUID(), tries = 5) {
  const reply = await fetch(`${server}/v1/${path}`, {
    method: body ? "POST" : "GET",
    headers: { Authorization: `Bearer ${token}`, "Idempotency-Key": key },
    body: JSON.stringify(body),
  }).catch(() => null);
  if (reply?.ok) return reply.json();
  if (reply && reply.status < 500) throw new Error((await reply.json()).error);
  if (tries === 1) throw new Error(`${server} does not answer`);
  await new Promise((resolve) => setTimeout(resolve, 1000));
  return send(path, body, key, tries - 1);
}

const session = await send("sessions", { name: "support", role: "support", input: "Refund me" });
token = session.token;

async function gated(tool, args) {
  const call = { tool: tool.name, arguments: args, call_id: randomUUID() };
  let decision = await send(`sessions/${session.session_id}/calls`, call);
  while (decision.outcome === "escalate") {
    console.log(`waiting: tracekit approvals approve ${decision.event_id}`);
    await send(`approvals/${decision.event_id}?wait_s=240`);
    decision = await send(`sessions/${session.session_id}/calls`, call);
  }
  if (decision.outcome !== "allow") return decision.refusal;
  const ending = await tool(args).then(
    (result) => ({ result: result ?? null }),
    (error) => ({ error: String(error), effect_unknown: error.name === "TimeoutError" }),
  );
  const checked = await send(`calls/${decision.event_id}/result`, ending);
  return checked.outcome === "allow" ? ending : checked.refusal;
}

async function refund({ order_id, amount }) {
  return `refunded ${amount} for ${order_id}`;
}

for (const [order_id, amount] of [["W1", 20], ["W1", 20], ["W2", 900]]) {
  console.log(JSON.stringify(await gated(refund, { order_id, amount })));
}
await send(`sessions/${session.session_id}/finish`, {});
