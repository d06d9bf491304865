// The approval inbox, the decision log, and the explanation of one decision.

/** @import {ApprovalRequest, DecisionExplanation, LogLine, StrategyDetails} from "./api.js" */

import { createActionHandler, sendCommand } from "./actions.js";
import { sendRequest } from "./api.js";
import {
  closeDialog,
  createBadge,
  createButton,
  createDescriptionRow,
  createElement,
  createField,
  createPanelHeader,
  openDialog,
  promptForChoice,
  updateChildren,
} from "./dom.js";
import { abbreviateAddress, capitalizeText, formatTimestamp, getErrorMessage } from "./format.js";
import { signApproval } from "./wallet.js";

/** The JSON field of an `ApprovalRequest` that holds its expiry, as Unix time in seconds. */
const APPROVAL_EXPIRY_FIELD = "lapses";

/** @type {Record<string, string>} */
const SEVERITY_BY_STATUS = {
  committed: "success",
  partly_filled: "success",
  pass: "success",
  awaiting_approval: "warning",
  escalate: "warning",
  pending: "warning",
  unknown: "warning",
  failed: "error",
  reject: "error",
  alert: "error",
};

/**
 * Renders `status` as a badge in the colour of its severity.
 * @param {string} status A verdict, an outcome or a record kind.
 */
function renderStatusBadge(status) {
  return createBadge(status, SEVERITY_BY_STATUS[status] ?? "neutral");
}

/**
 * Renders the titled sections of a decision's explanation.
 * @param {DecisionExplanation} explanation
 */
function renderExplanation({ sections }) {
  const children = sections.flatMap(({ title, lines }) => [
    createElement("h3", "", title),
    createElement("p", "", lines.join("\n")),
  ]);
  return createElement("div", "explanation", ...children);
}

/**
 * Creates a handler that fetches the explanation of a decision and displays it in the dialog.
 * @type {(strategyIndex: number, decisionNumber: number) => () => Promise<void>}
 */
export function createExplainHandler(strategyIndex, decisionNumber) {
  const title = `Decision ${decisionNumber}`;
  return createActionHandler(title, async () => {
    /** @type {DecisionExplanation} */
    const explanation = await sendRequest(`strategies/${strategyIndex}/decisions/${decisionNumber}`);
    const { id, verdict, outcome } = explanation.standing;
    openDialog(
      title,
      createElement("p", "row", renderStatusBadge(verdict), renderStatusBadge(outcome), createElement("code", "", id)),
      renderExplanation(explanation),
    );
  });
}

/**
 * Fetches a pending approval and renders its card. `isReadOnly` omits the buttons.
 * @type {(strategyIndex: number, decisionNumber: number, options: {isReadOnly: boolean}) => Promise<HTMLElement>}
 */
async function loadApprovalCard(strategyIndex, decisionNumber, { isReadOnly }) {
  /** @type {[ApprovalRequest, DecisionExplanation]} */
  const [approval, explanation] = await Promise.all([
    sendRequest(`strategies/${strategyIndex}/approvals/${decisionNumber}`),
    sendRequest(`strategies/${strategyIndex}/decisions/${decisionNumber}`),
  ]);
  const onApprove = createActionHandler("Approve", async () => {
    const signature = await signApproval(approval);
    await sendCommand(strategyIndex, { action: "approve", decision: decisionNumber, signature });
  });
  const onDeny = createActionHandler("Deny", async () => {
    const noteInput = createElement("input", { maxlength: 500 });
    const noteField = createField("Why? It is recorded, and a model planner reads it.", noteInput);
    if (!(await promptForChoice("Deny", [noteField], ["Deny it"]))) return;
    await sendCommand(strategyIndex, { action: "deny", decision: decisionNumber, note: noteInput.value });
    closeDialog();
  });
  return createElement(
    "article",
    "card approval",
    createElement(
      "header",
      "",
      createElement(
        "div",
        "",
        createElement("h2", "", `Decision ${decisionNumber} waits for ${abbreviateAddress(approval.approver)}`),
        createElement("strong", "", capitalizeText(approval.trade)),
      ),
      !isReadOnly &&
        createElement(
          "div",
          "row",
          createButton("Deny", onDeny),
          createButton("Approve in wallet", onApprove, "primary"),
        ),
    ),
    createElement(
      "dl",
      "",
      createDescriptionRow("Rationale", approval.reason),
      createDescriptionRow("Escalation reason", approval.escalation),
      createDescriptionRow("Expires", formatTimestamp(approval[APPROVAL_EXPIRY_FIELD])),
    ),
    createElement("details", "", createElement("summary", "", "Evidence and checks"), renderExplanation(explanation)),
  );
}

/**
 * Returns a function that keeps one card in `container` for each pending approval. A pending approval is immutable,
 * so its card is fetched and rendered once.
 * @type {(strategyIndex: number, container: HTMLElement) => (strategy: StrategyDetails) => Promise<void>}
 */
export function createInboxUpdater(strategyIndex, container) {
  /** @type {Map<number, HTMLElement>} */
  const cardsByDecision = new Map();
  const errorContainer = container.appendChild(createElement("div", ""));
  return async ({ status, read_only }) => {
    if (!status) return;
    const pendingNumbers = status.open
      .filter(({ outcome }) => outcome === "awaiting_approval")
      .map(({ number }) => number);
    for (const [decisionNumber, card] of cardsByDecision) {
      if (pendingNumbers.includes(decisionNumber)) continue;
      cardsByDecision.delete(decisionNumber);
      card.remove();
    }
    const errorNotices = [];
    for (const decisionNumber of pendingNumbers.filter((number) => !cardsByDecision.has(number))) {
      try {
        const card = await loadApprovalCard(strategyIndex, decisionNumber, { isReadOnly: read_only });
        container.append(card);
        cardsByDecision.set(decisionNumber, card);
      } catch (error) {
        errorNotices.push(createElement("p", "notice warning", capitalizeText(getErrorMessage(error))));
      }
    }
    updateChildren(errorContainer, ...errorNotices);
  };
}

/**
 * Renders one row of the log. The row of a decision is a button that opens its explanation.
 * @type {(strategyIndex: number, line: LogLine) => HTMLElement}
 */
function renderLogRow(strategyIndex, { time, kind, decision, verdict, outcome, summary }) {
  const status = (outcome === "not_submitted" ? verdict : outcome) ?? kind;
  const cells = [
    createElement("time", { datetime: time }, formatTimestamp(time)),
    createElement("span", "summary", summary),
    renderStatusBadge(status),
  ];
  if (decision === null) return createElement("div", "log-row", ...cells);
  const onClick = createExplainHandler(strategyIndex, decision);
  return createElement("button", { type: "button", class: "log-row", click: onClick }, ...cells);
}

/**
 * Returns a function that fetches the selected page of the log and renders it in `container`.
 * @type {(strategyIndex: number, container: HTMLElement) => () => Promise<void>}
 */
export function createLogUpdater(strategyIndex, container) {
  let selectedScope = "without_holds";
  /**
   * A stack of pagination cursors. The top is the `before` parameter of the selected page.
   * @type {number[]}
   */
  let cursors = [];
  let oldestSequenceNumber = 0;

  /** @type {(label: string, updateSelection: () => void, className: string) => HTMLElement} */
  const createNavigationButton = (label, updateSelection, className) => {
    const onClick = createActionHandler("Log", async () => {
      updateSelection();
      await updateLog();
    });
    return createButton(label, onClick, className);
  };
  /** @type {(label: string, scope: string) => HTMLElement} */
  const createTab = (label, scope) => {
    const selectScope = () => {
      selectedScope = scope;
      cursors = [];
    };
    return createNavigationButton(label, selectScope, selectedScope === scope ? "selected" : "");
  };

  async function updateLog() {
    const query = `scope=${selectedScope}${cursors.length ? `&before=${cursors.at(-1)}` : ""}`;
    /** @type {{lines: LogLine[], more: boolean}} */
    const { lines, more: hasOlderLines } = await sendRequest(`strategies/${strategyIndex}/log?${query}`);
    oldestSequenceNumber = lines.at(-1)?.seq ?? 0;
    const tabs = [
      createTab("Without holds", "without_holds"),
      createTab("All decisions", "decisions"),
      createTab("Every record", "records"),
    ];
    updateChildren(
      container,
      createPanelHeader("Decision log", createElement("div", "tabs", ...tabs)),
      ...lines.map((line) => renderLogRow(strategyIndex, line)),
      !lines.length && createElement("p", "muted", "Nothing yet."),
      createElement(
        "footer",
        "",
        cursors.length > 0 && createNavigationButton("Newer", () => cursors.pop(), "subtle"),
        hasOlderLines && createNavigationButton("Older", () => cursors.push(oldestSequenceNumber), "subtle"),
      ),
    );
  }
  return updateLog;
}
