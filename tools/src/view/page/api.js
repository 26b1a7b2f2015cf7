// The JSON interface, and the types of its answers.

/**
 * @typedef {{name: string, op: string, inputs: string[], gives: ?string, kind: ?string, engine: ?string,
 *   fused_with: string[], frames: number, busy_ns: number, dropped: number, is_up: boolean, is_bottleneck: boolean}} Table
 * @typedef {{stage: string, name: string, direction: string, count: number}} Total
 * @typedef {{quantity: string, name: string, value: number}} Reading
 * @typedef {{state: string, title: string, elapsed_s: number, board: Reading[], error?: string, tables?: Table[],
 *   totals?: Total[], bottleneck?: ?string}} Status
 * @typedef {{name: string, value: any, summary: string, schema: any}} Parameter
 * @typedef {{id: number, gives: string, kind: string, size: number[], source_size: number[], sequence: number,
 *   range: number[], to_source: ?number[], gains: ?number[], lists: Record<string, Record<string, any>[]>}} Snapshot
 */

/** The server's answer to a request that it did not carry out. */
export class Refusal extends Error {
  status = 0;
}

/** @param {string} method @param {string} path @param {unknown} [body] */
export async function request(method, path, body, seconds = 10) {
  const signal = AbortSignal.timeout(seconds * 1000);
  // With no referrer at all, a browser would send "null" as the origin.
  const response = await fetch(`api/${path}`, { method, body: JSON.stringify(body), signal, referrerPolicy: "origin" });
  if (response.ok) return response;
  const said = await response.json().catch(() => ({ error: "The request was refused" }));
  throw Object.assign(new Refusal([said.error, said.help].filter(Boolean).join("; ")), { status: response.status });
}

/** @param {string} path */
export const get = async (path) => (await request("GET", path, undefined, 3)).json();

/** @param {string} path @param {unknown} [body] */
export const post = async (path, body) => (await request("POST", path, body, 60)).json();

/** @param {unknown} error */
export const reason = (error) => (error instanceof Refusal ? error.message : "planeflow cannot be reached");

/** @param {number} milliseconds */
export const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
