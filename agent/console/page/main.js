// The entry point: selects the page from the URL and polls the server to refresh it.

/** @import {ChartData, PromotionReport, StrategyDetails, StrategySummary} from "./api.js" */

import { renderOwnerControls } from "./actions.js";
import { sendRequest, storeTokenFromUrl } from "./api.js";
import { createChartUpdater } from "./chart.js";
import { createInboxUpdater, createLogUpdater } from "./decisions.js";
import { createBadge, createElement, getElement, updateChildren } from "./dom.js";
import { abbreviateAddress, capitalizeText, getErrorMessage } from "./format.js";
import * as panels from "./panels.js";

const POLL_INTERVAL_MS = 2_000;
/** Each strategy costs one RPC read, so the fleet page's interval grows with the number of strategies. */
const POLL_INTERVAL_PER_STRATEGY_MS = 100;

/**
 * @typedef {object} PageController
 * @property {HTMLElement[]} nodes The page's top-level elements.
 * @property {() => Promise<Node[]>} refreshPage Updates `nodes` from the server and returns the breadcrumb.
 * @property {number} pollIntervalMs
 */

/**
 * Creates the empty container of a panel.
 * @type {(id: string, className: string) => HTMLElement}
 */
function createSection(id, className) {
  return createElement("section", { id, class: className });
}

/**
 * Renders the strategy's name, network and account for the page header.
 * @param {StrategyDetails} strategy
 */
function renderBreadcrumb({ name, status, fleet, read_only }) {
  const fleetLink = fleet.length > 1 && createElement("a", { href: "#" }, "Fleet");
  const networkInfo =
    status && [status.network, status.account && abbreviateAddress(status.account)].filter(Boolean).join(" · ");
  return [
    createElement("span", "row", fleetLink, createElement("b", "", name)),
    createElement("span", { class: "muted network-info", title: status?.account ?? undefined }, networkInfo),
    createElement("span", "", read_only && createBadge("read-only", "neutral")),
  ];
}

/**
 * Creates the page of one strategy.
 * @type {(strategyIndex: number) => PageController}
 */
function createStrategyPage(strategyIndex) {
  const bannerSection = createSection("banner", "");
  const inboxSection = createSection("inbox", "");
  const metricsSection = createSection("metrics", "");
  const chartSection = createSection("chart", "card");
  const positionsSection = createSection("positions", "card");
  const logSection = createSection("log", "card");
  const limitsSection = createSection("limits", "card");
  const factsSection = createSection("facts", "card");
  const stagesSection = createSection("stages", "card");
  const ownerSection = createSection("owner", "card");
  const ladderSection = createSection("ladder", "card");
  const updateInbox = createInboxUpdater(strategyIndex, inboxSection);
  const updateChart = createChartUpdater(strategyIndex, chartSection);
  const updateLog = createLogUpdater(strategyIndex, logSection);
  /** @type {ChartData} */
  let chartData = { has_baseline: false, points: [], trades: [] };
  let lastRecordCount = -1;
  /** @type {PromotionReport | string} */
  let promotionReport = "Loading the evidence…";
  let isLoadingReport = false;

  /**
   * Fetches the promotion report, one request at a time. The request can be slow, so `refreshPage` does not await it.
   * @param {StrategyDetails} strategy
   */
  async function updateLadder(strategy) {
    updateChildren(ladderSection, ...panels.renderLadder(strategyIndex, strategy, promotionReport));
    if (isLoadingReport) return;
    isLoadingReport = true;
    promotionReport = await sendRequest(`strategies/${strategyIndex}/ladder`).catch(
      (error) => `No evidence yet: ${getErrorMessage(error)}`,
    );
    isLoadingReport = false;
    updateChildren(ladderSection, ...panels.renderLadder(strategyIndex, strategy, promotionReport));
  }

  async function refreshPage() {
    /** @type {StrategyDetails} */
    const strategy = await sendRequest(`strategies/${strategyIndex}`);
    const { status } = strategy;
    updateChildren(bannerSection, panels.renderStrategyBanner(strategyIndex, strategy));
    updateChildren(metricsSection, ...(status ? panels.renderMetrics(status) : []));
    updateChildren(limitsSection, ...(status ? panels.renderLimits(status) : []));
    updateChildren(positionsSection, ...(status ? panels.renderPositions(status) : []));
    void updateLadder(strategy);
    updateChildren(factsSection, ...panels.renderFacts(strategy));
    updateChildren(stagesSection, ...panels.renderStages(strategy));
    updateChildren(ownerSection, ...renderOwnerControls(strategyIndex, strategy));
    if (lastRecordCount !== strategy.records) {
      [chartData] = await Promise.all([sendRequest(`strategies/${strategyIndex}/chart`), updateLog()]);
      lastRecordCount = strategy.records;
    }
    updateChart(chartData, strategy);
    await updateInbox(strategy);
    return renderBreadcrumb(strategy);
  }

  const columns = createElement(
    "div",
    "columns",
    createElement("div", "", chartSection, positionsSection, stagesSection, logSection),
    createElement("div", "", limitsSection, factsSection, ownerSection, ladderSection),
  );
  const nodes = [bannerSection, inboxSection, metricsSection, columns];
  return { nodes, refreshPage, pollIntervalMs: POLL_INTERVAL_MS };
}

/**
 * Creates the page that lists every strategy.
 * @type {(firstStrategy: StrategyDetails) => PageController}
 */
function createFleetPage({ fleet, read_only }) {
  const container = createElement("div", { id: "fleet" });
  async function refreshPage() {
    /** @type {StrategySummary[]} */
    const summaries = await sendRequest("fleet");
    updateChildren(container, ...panels.renderFleet(summaries, { isReadOnly: read_only }));
    return [createElement("b", "", "Fleet")];
  }
  const pollIntervalMs = POLL_INTERVAL_MS + POLL_INTERVAL_PER_STRATEGY_MS * fleet.length;
  return { nodes: [container], refreshPage, pollIntervalMs };
}

/**
 * Creates the page of the strategy whose index is the URL fragment. Without an index, creates the fleet page, or the
 * page of the only strategy.
 * @returns {Promise<PageController>}
 */
async function resolveRoute() {
  storeTokenFromUrl();
  if (/^#\d+$/.test(location.hash)) return createStrategyPage(Number(location.hash.slice(1)));
  /** @type {StrategyDetails} */
  const firstStrategy = await sendRequest("strategies/0");
  return firstStrategy.fleet.length > 1 ? createFleetPage(firstStrategy) : createStrategyPage(0);
}

/** @type {PageController | undefined} */
let page;
let hasRouteChanged = false;
/** @type {PromiseWithResolvers<void> | undefined} */
let nextRefresh;
for (const eventType of ["stale", "resize", "visibilitychange", "hashchange"]) {
  addEventListener(eventType, () => {
    hasRouteChanged ||= eventType === "hashchange";
    nextRefresh?.resolve();
  });
}

const offlineNotice = createElement("p", { class: "notice error", role: "alert" });
for (;;) {
  nextRefresh = Promise.withResolvers();
  try {
    if (hasRouteChanged) {
      page = undefined;
      hasRouteChanged = false;
    }
    if (!page) {
      page = await resolveRoute();
      getElement("page").replaceChildren(...page.nodes);
    }
    updateChildren(getElement("breadcrumb"), ...(await page.refreshPage()));
    updateChildren(getElement("connection-status"), createBadge("live", "success"));
    offlineNotice.remove();
  } catch (error) {
    // style.css dims everything after the notice, so that stale values are not mistaken for current ones.
    updateChildren(offlineNotice, `This page is not live. ${capitalizeText(getErrorMessage(error))}.`);
    updateChildren(getElement("connection-status"), createBadge("offline", "error"));
    getElement("page").prepend(offlineNotice);
  }
  const timer = document.hidden ? undefined : setTimeout(nextRefresh.resolve, page?.pollIntervalMs ?? POLL_INTERVAL_MS);
  await nextRefresh.promise;
  clearTimeout(timer);
}
