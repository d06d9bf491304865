// The equity chart, with the goal, the risk threshold and the baseline.

/** @import {ChartData, ChartPoint, StrategyDetails, TradeMarker} from "./api.js" */
/** @typedef {"equity" | "baseline" | "goal" | "risk_threshold"} SeriesName */
/** @typedef {{width: number, isZoomed: boolean}} ChartOptions `isZoomed` hides the goal and the risk threshold. */

import { createExplainHandler } from "./decisions.js";
import {
  createButton,
  createElement,
  createPanelHeader,
  createSvgElement,
  requestRefresh,
  updateChildren,
} from "./dom.js";
import { formatAmount, formatMoney, formatTimestamp } from "./format.js";

const MARGIN = { top: 14, right: 8, bottom: 26, left: 52 };

/**
 * Returns the axis ticks from `min` to `max`, at a step of 1, 2 or 5 times a power of ten.
 * @type {(min: number, max: number) => number[]}
 */
function computeTicks(min, max) {
  const magnitude = 10 ** Math.floor(Math.log10((max - min) / 5));
  const step = magnitude * ([1, 2, 5].find((multiplier) => (max - min) / (magnitude * multiplier) <= 6) ?? 10);
  const firstIndex = Math.ceil(min / step);
  return Array.from({ length: Math.floor(max / step) - firstIndex + 1 }, (_, index) => (firstIndex + index) * step);
}

/**
 * Returns a padded, non-negative y-axis range that contains every known value of the series in `seriesNames`.
 * @type {(points: ChartPoint[], seriesNames: SeriesName[]) => {min: number, max: number}}
 */
function computeValueRange(points, seriesNames) {
  const values = points.flatMap((point) =>
    seriesNames.flatMap((name) => (point[name] === null ? [] : Number(point[name]))),
  );
  const minValue = values.length ? Math.min(...values) : 0;
  const maxValue = values.length ? Math.max(...values) : 1;
  const padding = Math.max((maxValue - minValue) * 0.1, maxValue * 0.001, 1e-6);
  return { min: Math.max(minValue - padding, 0), max: maxValue + padding };
}

/**
 * Renders the chart as SVG. `chart.points` must not be empty.
 * @type {(strategyIndex: number, chart: Omit<ChartData, "has_baseline">, options: ChartOptions) => SVGElement}
 */
function renderChart(strategyIndex, { points, trades }, { width, isZoomed }) {
  const isNarrow = width < 500;
  const height = isNarrow ? 230 : 310;
  const plotBottom = height - MARGIN.bottom;
  const plotRight = width - MARGIN.right;
  const plotHeight = plotBottom - MARGIN.top;
  const lastPoint = points[points.length - 1];
  const startTime = points[0].time;
  const timeSpan = Math.max(lastPoint.time - startTime, 1);
  /** @type {SeriesName[]} */
  const seriesNames = isZoomed ? ["baseline", "equity"] : ["goal", "risk_threshold", "baseline", "equity"];
  const { min, max } = computeValueRange(points, seriesNames);
  /** @param {number} time */
  const scaleX = (time) => Math.round(MARGIN.left + ((time - startTime) / timeSpan) * (plotRight - MARGIN.left));
  /** @param {string | number | null} value */
  const scaleY = (value) => Math.round(10 * (plotBottom - ((Number(value) - min) / (max - min)) * plotHeight)) / 10;

  /**
   * Builds the path data of a series, with a gap wherever its value is unknown.
   * @param {SeriesName} name
   */
  const buildPathData = (name) =>
    points
      .map((point, index) => {
        if (point[name] === null) return "";
        const x = scaleX(point.time);
        const y = scaleY(point[name]);
        if (index === 0 || points[index - 1][name] === null) return `M${x} ${y}h0`;
        const isStepSeries = name === "goal" || name === "risk_threshold";
        return isStepSeries ? `H${x}V${y}` : `L${x} ${y}`;
      })
      .join("");

  /** @type {(name: "goal" | "risk_threshold", label: string, offsetY: number) => SVGElement | undefined} */
  const renderThresholdLabel = (name, label, offsetY) => {
    if (isZoomed || lastPoint[name] === null) return;
    const firstKnownValue = points.find((point) => point[name] !== null)?.[name] ?? null;
    const prefix = points[0][name] === lastPoint[name] ? label : `${label}, now`;
    const attributes = { class: name, x: MARGIN.left + 6, y: scaleY(firstKnownValue) + offsetY };
    return createSvgElement("text", attributes, `${prefix} ${formatAmount(lastPoint[name])}`);
  };

  /** @type {(point: ChartPoint, index: number) => SVGElement} */
  const renderHoverArea = ({ time, equity, baseline }, index) => {
    const left = (scaleX(time) + scaleX(points[index - 1]?.time ?? time)) / 2;
    const right = (scaleX(time) + scaleX(points[index + 1]?.time ?? time)) / 2;
    const tooltip = `${formatTimestamp(time)}\nEquity ${formatMoney(equity)}\nBaseline ${formatMoney(baseline)}`;
    const bounds = { x: left, y: MARGIN.top, width: Math.max(right - left, 0), height: plotHeight };
    const attributes = { class: "hover-area", "data-equity": equity ?? undefined, ...bounds };
    return createSvgElement("rect", attributes, createSvgElement("title", {}, tooltip));
  };

  /** @param {TradeMarker} trade */
  const renderTradeMarker = ({ decision, time, equity, is_sale, summary }) => {
    const attributes = {
      class: `trade ${is_sale ? "sell" : "buy"}`,
      d: `M${scaleX(time)} ${scaleY(equity) + (is_sale ? -5 : 5)}l-5 ${is_sale ? -9 : 9}h10z`,
      click: createExplainHandler(strategyIndex, decision),
    };
    return createSvgElement("path", attributes, createSvgElement("title", {}, summary));
  };

  /** @param {number} value */
  const renderValueTick = (value) => {
    const labelAttributes = { x: MARGIN.left - 8, y: scaleY(value) + 4, "text-anchor": "end" };
    return [
      createSvgElement("path", { class: "grid", d: `M${MARGIN.left} ${scaleY(value)}H${plotRight}` }),
      createSvgElement("text", labelAttributes, value.toLocaleString("en-US")),
    ];
  };

  /** @param {number} fraction The position on the time axis, from 0 to 1. */
  const renderTimeTick = (fraction) => {
    const time = startTime + fraction * timeSpan;
    const anchor = fraction === 0 ? "start" : fraction === 1 ? "end" : "middle";
    return createSvgElement("text", { x: scaleX(time), y: height - 6, "text-anchor": anchor }, formatTimestamp(time));
  };

  const description = `Equity over time, now ${formatMoney(lastPoint.equity)}`;
  return createSvgElement(
    "svg",
    { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": description },
    ...computeTicks(min, max).flatMap(renderValueTick),
    ...(isNarrow ? [0, 1] : [0, 1 / 3, 2 / 3, 1]).map(renderTimeTick),
    !isZoomed &&
      createSvgElement("path", {
        class: "risk-zone",
        d: `${buildPathData("risk_threshold")}V${plotBottom}H${MARGIN.left}z`,
      }),
    ...seriesNames.map((name) => createSvgElement("path", { class: `series ${name}`, d: buildPathData(name) })),
    renderThresholdLabel("goal", "Goal", -6),
    renderThresholdLabel("risk_threshold", "Risk threshold", 15),
    lastPoint.equity !== null &&
      createSvgElement("circle", {
        class: "current-point",
        cx: scaleX(lastPoint.time),
        cy: scaleY(lastPoint.equity),
        r: 3.5,
      }),
    ...points.map(renderHoverArea),
    ...trades.filter((trade) => trade.equity !== null && trade.time >= startTime).map(renderTradeMarker),
  );
}

/**
 * Renders one legend entry in the colour of the CSS class `className`.
 * @type {(className: string, label: string) => HTMLElement}
 */
function renderLegendItem(className, label) {
  return createElement("span", `legend-item ${className}`, label);
}

/**
 * Returns a function that redraws the chart panel in `container`. The zoom setting persists between calls.
 * @type {(strategyIndex: number, container: HTMLElement) => (chart: ChartData, strategy: StrategyDetails) => void}
 */
export function createChartUpdater(strategyIndex, container) {
  let isZoomed = false;
  const toggleZoom = () => {
    isZoomed = !isZoomed;
    requestRefresh();
  };
  return ({ points, trades, has_baseline }, { status, time }) => {
    // The journal records holdings only every few minutes, so the current on-chain status is appended as a point.
    const hasNewerStatus =
      status && time && points.length && time > points[points.length - 1].time && Number(status.capital) > 0;
    const allPoints = hasNewerStatus ? [...points, { ...status, time, baseline: null }] : points;
    const { paddingLeft } = getComputedStyle(container);
    const width = container.clientWidth - 2 * Number.parseFloat(paddingLeft);
    const legend = createElement(
      "div",
      "legend",
      renderLegendItem("equity", "Equity"),
      renderLegendItem("baseline", has_baseline ? "Baseline" : "Buy and hold"),
      renderLegendItem("buy", "Buy"),
      renderLegendItem("sell", "Sell"),
    );
    updateChildren(
      container,
      createPanelHeader("Equity", legend, createButton(isZoomed ? "Show goal" : "Zoom in", toggleZoom, "subtle")),
      allPoints.length
        ? renderChart(strategyIndex, { points: allPoints, trades }, { width, isZoomed })
        : createElement("p", "muted", "The chart starts with the first session."),
    );
  };
}
