// The client of the console's HTTP API, and the types of its responses.

/**
 * @typedef {string | null} Amount A decimal string, or `null` if the value is unknown.
 * @typedef {{symbol: string, balance: Amount, price: Amount, value: Amount, weight: Amount, stop_loss: Amount,
 *   take_profit: Amount, exiting: string | null}} Position
 * @typedef {{grant: number, expires: string, seconds_left: number, worst_case_gas: string, worst_case_exposed: string,
 *   limits: {name: string, used: string, limit: string, unit: string}[]}} SessionStatus
 * @typedef {{state: string, why: string, may_run: string, level: string, network: string, account: string | null,
 *   block: number | null, base: string, equity: Amount, capital: string, goal: Amount, risk_threshold: string,
 *   balances: Record<string, Amount>, positions: Position[], worst_case_loss: string, session: SessionStatus | null,
 *   open: {number: number, outcome: string}[], alerts: string[], unreconciled: string | null,
 *   draft: string | null, on_paper: boolean}} StrategyStatus
 * @typedef {{ok: boolean, running: boolean,
 *   stages: Record<string, {at: number, microseconds: number, error: string | null}>}} HealthReport
 * @typedef {{value: Amount, source: string, observed_at: number, freshness: string}} ObservedValue
 * @typedef {{name: string, status?: StrategyStatus, error?: string, time?: number, facts?: [string, ObservedValue][],
 *   records: number, recorded_state: string, health: HealthReport, clock: number, deployed: boolean}} StrategySummary
 * @typedef {StrategySummary & {read_only: boolean, fleet: string[]}} StrategyDetails
 * @typedef {{time: number, equity: Amount, baseline: Amount, goal: Amount, risk_threshold: string}} ChartPoint
 * @typedef {{decision: number, time: number, is_sale: boolean, equity: Amount, summary: string}} TradeMarker
 * @typedef {{has_baseline: boolean, points: ChartPoint[], trades: TradeMarker[]}} ChartData
 * @typedef {{level: string, next: string | null, ready: boolean,
 *   criteria: {name: string, formula: string, met: boolean, evidence: string}[]}} PromotionReport
 * @typedef {{seq: number, time: string, kind: string, decision: number | null, verdict: string | null,
 *   outcome: string | null, summary: string}} LogLine
 * @typedef {{standing: {id: string, verdict: string, outcome: string},
 *   sections: {title: string, lines: string[]}[]}} DecisionExplanation
 * @typedef {{trade: string, reason: string, escalation: string, lapses: number, approver: string, chain_id: number,
 *   typed_data: object}} ApprovalRequest
 * @typedef {{base: string, take: string, exposed: string, gas: string, relay_gas: string,
 *   unvalued: string[]}} LossBoundSummary
 * @typedef {{purpose: string, to: string, value: string, data: string, separable: boolean}} PlannedTransaction
 * @typedef {{id: string, chain_id: number, senders: string[], notes: string[], left_out: string[],
 *   bound_before: LossBoundSummary | null, bound_after: LossBoundSummary | null,
 *   transactions: PlannedTransaction[]}} TransactionPlan
 */

const GET_TIMEOUT_MS = 15_000;

/** Moves the API token from the URL fragment to `sessionStorage`, which is private to this tab and origin. */
export function storeTokenFromUrl() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (token === null) return;
  sessionStorage.setItem("token", token);
  history.replaceState(null, "", location.pathname);
}

/**
 * Sends an authenticated API request and returns the parsed response. Throws the server's message on an error status.
 * @template T
 * @param {string} path The path below `api/`.
 * @param {object} [body] The JSON body of a POST request. Without it, the request is a GET.
 * @returns {Promise<T>}
 */
export async function sendRequest(path, body) {
  const headers = { Authorization: `Bearer ${sessionStorage.getItem("token")}`, "Content-Type": "application/json" };
  const options = body
    ? { method: "POST", body: JSON.stringify(body) }
    : { signal: AbortSignal.timeout(GET_TIMEOUT_MS) };
  const response = await fetch(`api/${path}`, { headers, ...options });
  if (response.ok) return response.json();
  const isJson = response.headers.get("Content-Type") === "application/json";
  throw new Error(isJson ? (await response.json()).error : await response.text());
}
