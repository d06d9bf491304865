// The panels of the strategy page and the fleet page. Each exported function renders one API response as DOM nodes.

/** @import {PromotionReport, StrategyDetails, StrategyStatus, StrategySummary} from "./api.js" */
/** @import {ElementChild} from "./dom.js" */

import { createDemoteHandler, createPauseHandler, createPromoteHandler, createResumeHandler } from "./actions.js";
import { createBadge, createButton, createElement, createPanelHeader } from "./dom.js";
import { capitalizeText, formatAmount, formatDuration, formatMoney, formatPercent, formatTimestamp } from "./format.js";

const STAGE_NAMES = [
  "observe",
  "research",
  "plan",
  "quote",
  "validate",
  "review",
  "journal",
  "sign",
  "submit",
  "alert",
];
const LEVEL_DESCRIPTIONS = {
  shadow: "Trades on paper, beside a baseline",
  approved: "An approver signs every trade",
  bounded: "Small orders need no approval, within limits",
};
/** @type {Record<string, string>} */
const SEVERITY_BY_STATE = {
  active: "success",
  authorised: "warning",
  paused: "warning",
  settling: "warning",
  restricted: "error",
};
/** @type {Record<string, string>} */
const ALERT_MESSAGES = {
  halt: "It is halted, and only the owner can resume it",
  blocked_exit: "An exit is blocked",
  hand_off: "The agent requires manual intervention",
  expiry_coming: "The session expires soon",
  low_gas: "Gas is low",
  unrecorded_trade: "The account made a trade that the agent never signed",
  unpriced: "A position has no price, so no stop protects it",
  events_unread: "The account's events cannot be read, so only exits run",
};

/**
 * Returns the current lifecycle state, or the last state in the journal if the status is unavailable.
 * @param {StrategySummary} summary
 */
function getState({ status, recorded_state }) {
  return status?.state ?? recorded_state;
}

/**
 * Returns whether the strategy is in a state other than `draft` and `expired`.
 * @param {StrategySummary} summary
 */
function isLive(summary) {
  return !["draft", "expired"].includes(getState(summary));
}

/**
 * Renders the lifecycle state as a badge in the colour of its severity.
 * @param {StrategySummary} summary
 */
function renderStateBadge(summary) {
  const state = getState(summary);
  return createBadge(state, SEVERITY_BY_STATE[state] ?? "neutral");
}

/**
 * Lists the conditions that need the operator's attention, errors before warnings.
 * @type {(summary: StrategySummary) => {severity: string, message: string}[]}
 */
function collectIssues({ status, error, health }) {
  const pendingCount = status?.open.filter(({ outcome }) => outcome === "awaiting_approval").length;
  const failingStages = Object.entries(health.stages).filter(([, lastRun]) => lastRun.error);
  const hasPositions = status?.positions.some((position) => Number(position.balance) > 0);
  const errors = [
    error && `It cannot be read now: ${error}`,
    ...(status?.alerts.filter((kind) => kind !== "expiry_coming").map((kind) => ALERT_MESSAGES[kind] ?? kind) ?? []),
    status?.session && !health.running && "The agent is not running, so no stop fires",
    status?.state === "expired" && hasPositions && "Positions are open with no session, so no stop fires",
    health.running && !health.ok && !failingStages.length && "The agent is not reporting",
  ];
  const warnings = [
    pendingCount && `${pendingCount === 1 ? "A trade waits" : `${pendingCount} trades wait`} for approval`,
    status && status.state !== "active" && status.state !== "authorised" && capitalizeText(status.why),
    status?.on_paper && !health.running && "The agent is not running",
    status?.alerts.includes("expiry_coming") && ALERT_MESSAGES.expiry_coming,
    ...failingStages.map(([stage, lastRun]) => `The ${stage} stage is failing: ${lastRun.error}`),
    status?.unreconciled && capitalizeText(status.unreconciled),
    status?.draft,
  ];
  return Object.entries({ error: errors, warning: warnings }).flatMap(([severity, messages]) =>
    messages.flatMap((message) => (message ? { severity, message } : [])),
  );
}

/**
 * Renders the banner at the top of a page, in the colour of `severity`.
 * @type {(severity: string, title: string, lines: ElementChild[], ...buttons: ElementChild[]) => HTMLElement}
 */
function renderBanner(severity, title, lines, ...buttons) {
  return createElement(
    "div",
    `status-banner ${severity}`,
    createElement("div", "", createElement("h1", "", title), ...lines),
    createElement("div", "row", ...buttons),
  );
}

/**
 * Renders the strategy's issues and state, with the Pause and Resume buttons.
 * @type {(strategyIndex: number, strategy: StrategyDetails) => HTMLElement}
 */
export function renderStrategyBanner(strategyIndex, strategy) {
  const [firstIssue, ...otherIssues] = collectIssues(strategy);
  const state = getState(strategy);
  const permittedActions = strategy.status?.may_run;
  const hasControls = !strategy.read_only && isLive(strategy);
  const canResume = hasControls && ["paused", "restricted", "settling"].includes(state);
  const canPause = hasControls && state !== "paused";
  const lines = [
    createElement(
      "p",
      "row",
      renderStateBadge(strategy),
      strategy.status?.on_paper && createBadge("on paper", "neutral"),
      permittedActions ? capitalizeText(permittedActions) : "As last recorded",
    ),
    ...otherIssues.map(({ message }) => createElement("p", "muted", message)),
  ];
  return renderBanner(
    firstIssue?.severity ?? "success",
    firstIssue?.message ?? "All is well",
    lines,
    canResume && createButton("Resume", createResumeHandler(strategyIndex)),
    canPause && createButton("Pause", createPauseHandler([strategyIndex]), "prominent"),
  );
}

/**
 * Renders a card with one value, its unit and a caption.
 * @type {(label: string, value: string, unit: string, ...caption: ElementChild[]) => HTMLElement}
 */
function renderMetric(label, value, unit, ...caption) {
  return createElement(
    "div",
    "card metric",
    createElement("h2", "", label),
    createElement("strong", "", value, createElement("small", "", unit)),
    createElement("p", "muted", ...caption),
  );
}

/**
 * Renders the return on capital as a signed percentage, or a dash if equity or capital is zero or unknown.
 * @param {StrategyStatus} status
 */
function renderReturn({ equity, capital }) {
  if (equity === null || !Number(equity) || !Number(capital)) return createElement("span", "", "–");
  const returnRate = Number((Number(equity) / Number(capital) - 1).toFixed(4));
  const className = returnRate < 0 ? "negative" : returnRate > 0 ? "positive" : "";
  return createElement("span", className, formatPercent(returnRate, { signDisplay: "exceptZero" }));
}

/**
 * Renders the cards for equity, worst-case loss, margin above the risk threshold and remaining session time.
 * @param {StrategyStatus} status
 */
export function renderMetrics(status) {
  const { base, equity, capital, risk_threshold, worst_case_loss, session } = status;
  const margin = Number(equity) ? Math.max(Number(equity) - Number(risk_threshold), 0) : equity;
  const gasCaption = session && `, plus ${formatAmount(session.worst_case_gas)} ETH of gas`;
  const thresholdCaption = `It starts selling, and halts, at ${formatAmount(risk_threshold)}`;
  const sessionCaption = session
    ? `Grant ${session.grant}, until ${formatTimestamp(session.expires)}`
    : "No key can trade";
  return [
    renderMetric("Equity", formatMoney(equity), base, renderReturn(status), ` on capital of ${formatAmount(capital)}`),
    renderMetric("Worst-case loss", formatMoney(worst_case_loss), base, "The most a stolen key can take", gasCaption),
    renderMetric("Above risk threshold", formatMoney(margin), base, thresholdCaption),
    renderMetric("Session left", session ? formatDuration(session.seconds_left) : "None", "", sessionCaption),
  ];
}

/**
 * Renders the usage of each on-chain limit as a progress bar.
 * @param {StrategyStatus} status
 */
export function renderLimits({ session, base }) {
  const rows = session?.limits.map(({ name, used, limit, unit }) => {
    const usage = Number(limit) ? Number(used) / Number(limit) : 0;
    return createElement(
      "div",
      "limit",
      createElement("span", "", capitalizeText(name)),
      createElement("span", "muted", `${formatAmount(used)} of ${formatAmount(limit)} ${unit}`),
      createElement("progress", { value: usage, class: usage >= 0.9 ? "near-limit" : undefined, "aria-label": name }),
    );
  });
  const footnote = session
    ? `A stolen key could also leave ${formatMoney(session.worst_case_exposed)} ${base} exposed to the market, with no stop.`
    : "With no session, no key can trade.";
  return [
    createPanelHeader("Limits", createElement("span", "muted", "enforced on-chain")),
    ...(rows ?? []),
    createElement("p", "muted footnote", footnote),
  ];
}

/**
 * Renders a table. Each cell has its column's title in `data-title`, which style.css displays on narrow screens.
 * @type {(columnTitles: string[], rows: ElementChild[][]) => HTMLElement}
 */
function renderTable(columnTitles, rows) {
  const headerRow = createElement("tr", "", ...columnTitles.map((title) => createElement("th", "", title)));
  const bodyRows = rows.map((row) => {
    const cells = row.map((cell, index) => createElement("td", { "data-title": columnTitles[index] }, cell));
    return createElement("tr", "", ...cells);
  });
  return createElement("table", "", createElement("thead", "", headerRow), createElement("tbody", "", ...bodyRows));
}

/**
 * Renders a table with one row for each position and a last row for the base asset.
 * @param {StrategyStatus} status
 */
export function renderPositions({ base, balances, equity, positions }) {
  /** @param {string | null} price */
  const formatTriggerPrice = (price) => (price === null ? "–" : formatMoney(price));
  const rows = positions.map(({ symbol, balance, price, value, weight, stop_loss, take_profit, exiting }) => [
    createElement("b", "row", symbol, exiting && createBadge("exiting", "warning")),
    formatAmount(balance),
    formatMoney(price),
    formatMoney(value),
    formatPercent(weight),
    formatTriggerPrice(stop_loss),
    formatTriggerPrice(take_profit),
  ]);
  const baseBalance = balances[base];
  const baseWeight = baseBalance !== null && Number(equity) ? formatPercent(Number(baseBalance) / Number(equity)) : "–";
  const baseValue = formatMoney(baseBalance);
  rows.push([createElement("b", "", base), baseValue, "–", baseValue, baseWeight, "–", "–"]);
  return [
    createPanelHeader("Positions"),
    renderTable(["Asset", "Balance", "Price", "Value", "Weight", "Stop-loss", "Take-profit"], rows),
  ];
}

/**
 * Renders the market facts, and any other fact that is not live, each with its source, age and freshness.
 * @param {StrategyDetails} strategy
 */
export function renderFacts({ facts = [], time = 0, status }) {
  const visibleFacts = facts.filter(
    ([name, fact]) => fact.freshness !== "live" || /price|rate|utilisation|gas/.test(name),
  );
  const rows = visibleFacts.map(([name, { value, source, observed_at, freshness }]) => {
    const caption = value === null ? source : `${source}, ${formatDuration(time - observed_at)} old`;
    return createElement(
      "div",
      "fact",
      createElement("span", "", name.replace(/[._]/g, " "), createElement("small", "muted", caption)),
      createElement("span", "", formatAmount(value)),
      createBadge(freshness, freshness === "live" ? "success" : "error"),
    );
  });
  const liveCount = facts.filter(([, fact]) => fact.freshness === "live").length;
  const subtitle = status?.block
    ? `${liveCount} of ${facts.length} live at block ${formatAmount(status.block)}`
    : "none read";
  return [createPanelHeader("Facts", createElement("span", "muted", subtitle)), ...rows];
}

/**
 * Renders the duration, age and result of the last run of each pipeline stage.
 * @param {StrategySummary} summary
 */
export function renderStages({ health, clock }) {
  const items = STAGE_NAMES.map((name) => {
    const lastRun = health.stages[name];
    const label = createElement("b", "", capitalizeText(name));
    if (!lastRun?.at) return createElement("li", "", label, createElement("small", "", "not run"));
    const durationMs = Number((lastRun.microseconds / 1000).toPrecision(2));
    return createElement(
      "li",
      { class: lastRun.error ? "error" : "success", title: lastRun.error ?? undefined },
      label,
      createElement("small", "", lastRun.error ? "failing" : `${formatAmount(durationMs)} ms`),
      createElement("small", "", `${formatDuration(clock - lastRun.at)} ago`),
    );
  });
  const subtitle = health.running ? "the last run of each" : "the agent is not running";
  return [
    createPanelHeader("Stages", createElement("span", "muted", subtitle)),
    createElement("ol", "stages", ...items),
  ];
}

/**
 * Renders the autonomy levels and the criteria for promotion. A string `report` is a loading or error message.
 * @type {(strategyIndex: number, strategy: StrategyDetails, report: PromotionReport | string) => ElementChild[]}
 */
export function renderLadder(strategyIndex, { status, read_only }, report) {
  if (!status) return [];
  const levelItems = Object.entries(LEVEL_DESCRIPTIONS).map(([level, description]) =>
    createElement(
      "li",
      { class: level === status.level ? "success" : undefined },
      createElement("b", "", capitalizeText(level)),
      createElement("small", "", description),
    ),
  );
  const canDemote = !read_only && status.session && status.level !== "shadow";
  const overview = [
    createPanelHeader("Ladder", canDemote && createButton("Demote", createDemoteHandler(strategyIndex), "subtle")),
    createElement("ol", "levels", ...levelItems),
  ];
  if (typeof report === "string") return [...overview, createElement("p", "muted footnote", report)];
  if (report.level !== status.level || !report.next) return overview;
  const criteria = report.criteria.map(({ name, formula, met, evidence }) =>
    createElement(
      "div",
      { class: "criterion", title: formula },
      createElement("span", "", capitalizeText(name), createElement("small", "muted", evidence)),
      met ? createBadge("met", "success") : createBadge("missing", "neutral"),
    ),
  );
  const canPromote = report.ready && !read_only;
  return [
    ...overview,
    createElement("h3", "", `Evidence for ${report.next}`),
    ...criteria,
    canPromote && createElement("footer", "", createButton("Promote", createPromoteHandler(strategyIndex), "primary")),
  ];
}

/**
 * Renders the fleet's banner and a table with one row for each strategy. `isReadOnly` omits the Pause all button.
 * @type {(summaries: StrategySummary[], options: {isReadOnly: boolean}) => HTMLElement[]}
 */
export function renderFleet(summaries, { isReadOnly }) {
  const firstIssueByIndex = summaries.map((summary) => collectIssues(summary)[0]);
  const issues = firstIssueByIndex.filter(Boolean);
  const severity = issues.some((issue) => issue.severity === "error") ? "error" : issues.length ? "warning" : "success";
  const title = issues.length ? `${issues.length} of ${summaries.length} strategies need attention` : "All is well";
  const liveIndexes = summaries.flatMap((summary, index) => (isLive(summary) ? index : []));
  const rows = summaries.map((summary, index) => {
    const { name, status } = summary;
    const issue = firstIssueByIndex[index];
    return [
      createElement(
        "div",
        "",
        createElement("a", { href: `#${index}` }, name),
        createElement("small", issue?.severity ?? "muted", issue?.message),
      ),
      renderStateBadge(summary),
      status ? `${formatMoney(status.equity)} ${status.base}${status.on_paper ? " on paper" : ""}` : "unknown",
      status && renderReturn(status),
      formatMoney(status?.worst_case_loss),
      status?.session ? formatDuration(status.session.seconds_left) : "–",
    ];
  });
  const subtitle = createElement("p", "muted", `${liveIndexes.length} of ${summaries.length} can trade.`);
  const canPause = !isReadOnly && liveIndexes.length > 0;
  const pauseButton = canPause && createButton("Pause all", createPauseHandler(liveIndexes), "prominent");
  const table = renderTable(["Strategy", "State", "Equity", "Return", "Worst-case loss", "Session left"], rows);
  return [renderBanner(severity, title, [subtitle], pauseButton), createElement("section", "card", table)];
}
