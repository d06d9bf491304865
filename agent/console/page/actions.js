// User actions. An action that needs the owner's key is displayed as a transaction plan before the wallet signs it.

/** @import {LossBoundSummary, StrategyDetails, StrategyStatus, TransactionPlan} from "./api.js" */
/** @typedef {{action: string, [field: string]: unknown}} ActionRequest */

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
  requestRefresh,
  updateChildren,
} from "./dom.js";
import { capitalizeText, formatAmount, formatMoney, getErrorMessage } from "./format.js";
import { selectAccount, sendTransaction } from "./wallet.js";

/**
 * Creates an event handler that runs `callback`, displays any error in a dialog named `title`, and refreshes the page.
 * @type {(title: string, callback: () => Promise<unknown>) => () => Promise<void>}
 */
export function createActionHandler(title, callback) {
  return async () => {
    try {
      await callback();
    } catch (error) {
      const message = capitalizeText(getErrorMessage(error));
      openDialog(title, createElement("p", { class: "notice error", role: "alert" }, message));
    }
    requestRefresh();
  };
}

/**
 * Sends a command that needs no transaction, such as `pause`.
 * @type {(strategyIndex: number, command: ActionRequest) => Promise<unknown>}
 */
export function sendCommand(strategyIndex, command) {
  return sendRequest(`strategies/${strategyIndex}/tell`, command);
}

/**
 * Creates a handler that pauses every strategy in `strategyIndexes`, even if some requests fail.
 * @param {number[]} strategyIndexes
 */
export function createPauseHandler(strategyIndexes) {
  return createActionHandler("Pause", async () => {
    const results = await Promise.allSettled(strategyIndexes.map((index) => sendCommand(index, { action: "pause" })));
    const errors = results.flatMap((result) => (result.status === "rejected" ? [getErrorMessage(result.reason)] : []));
    if (errors.length) throw new Error(`${errors.length} of ${strategyIndexes.length} not paused: ${errors[0]}`);
  });
}

/**
 * Renders the loss bound `after` a plan. Values that differ `before` it are displayed struck through.
 * @type {(after: LossBoundSummary, before: LossBoundSummary | null) => HTMLElement}
 */
function renderLossBound(after, before) {
  /** @type {(label: string, formatValue: (bound: LossBoundSummary) => string) => HTMLElement} */
  const renderRow = (label, formatValue) => {
    const hasChanged = before && formatValue(before) !== formatValue(after);
    return createDescriptionRow(label, hasChanged && createElement("s", "", formatValue(before)), formatValue(after));
  };
  return createElement(
    "dl",
    "loss-bound",
    renderRow("A stolen session key can take", (bound) =>
      [`${formatMoney(bound.take)} ${bound.base}`, ...bound.unvalued].join(" and some "),
    ),
    renderRow("leave exposed, with no stop", (bound) => `${formatMoney(bound.exposed)} ${bound.base}`),
    renderRow("and spend on gas", (bound) => `${formatAmount(Number(bound.gas) + Number(bound.relay_gas))} ETH`),
  );
}

/**
 * Fetches the transaction plan for `request`, prompts for confirmation, sends each transaction through the wallet and
 * reports completion to the server. A failed transaction aborts the plan unless it is `separable`.
 * @type {(strategyIndex: number, title: string, request: ActionRequest) => Promise<void>}
 */
async function executeOwnerAction(strategyIndex, title, request) {
  openDialog(title, createElement("p", "muted", "Reading the chain…"));
  /** @type {TransactionPlan} */
  const plan = await sendRequest(`strategies/${strategyIndex}/plans`, request);
  const planPath = `strategies/${strategyIndex}/plans/${plan.id}`;
  const steps = plan.transactions.map((transaction) => ({ transaction, statusElement: createElement("span", "") }));
  const stepItems = steps.map((step) =>
    createElement("li", "", capitalizeText(step.transaction.purpose), " ", step.statusElement),
  );
  const content = [
    createElement("p", "notes", plan.notes.join("\n")),
    ...plan.left_out.map((line) => createElement("p", "notice warning", line)),
    plan.bound_after && renderLossBound(plan.bound_after, plan.bound_before),
    createElement("ol", "steps", ...stepItems),
  ];
  if (steps.length && !(await promptForChoice(title, content, ["Sign in wallet"]))) return;
  await sendRequest(`${planPath}/agreed`, {});
  if (request.action === "resume" && !steps.length) return closeDialog();
  openDialog(title, ...content);

  let failureCount = plan.left_out.length;
  for (const [stepIndex, { transaction, statusElement }] of steps.entries()) {
    updateChildren(statusElement, createBadge("pending in wallet", "warning"));
    try {
      await sendTransaction(plan, transaction);
      updateChildren(statusElement, createBadge("done", "success"));
    } catch (error) {
      if (!transaction.separable) {
        const previousSteps = steps.slice(0, stepIndex).map((step) => ` Already sent: ${step.transaction.purpose}.`);
        throw new Error(`could not ${transaction.purpose}: ${getErrorMessage(error)}.${previousSteps.join("")}`);
      }
      updateChildren(statusElement, createElement("p", "notice error", capitalizeText(getErrorMessage(error))));
      failureCount += 1;
    }
  }
  /** @type {{further: string | null}} */
  const { further: followUpMessage } = await sendRequest(`${planPath}/landed`, {}).catch((error) => {
    throw new Error(`the transactions are confirmed, so do not repeat them, but ${getErrorMessage(error)}`);
  });
  const resultNotice = failureCount
    ? createElement("p", "notice warning", "Some steps could not be done.")
    : createElement("p", "notice success", "Done.");
  openDialog(title, ...content, followUpMessage && createElement("p", "", followUpMessage), resultNotice);
}

/**
 * Creates a handler that resumes the strategy. Resuming from a halt requires an owner transaction.
 * @param {number} strategyIndex
 */
export function createResumeHandler(strategyIndex) {
  return createActionHandler("Resume", () => executeOwnerAction(strategyIndex, "Resume", { action: "resume" }));
}

/**
 * Creates a handler that raises the strategy's autonomy level with an owner transaction.
 * @param {number} strategyIndex
 */
export function createPromoteHandler(strategyIndex) {
  return createActionHandler("Promote", () => executeOwnerAction(strategyIndex, "Promote", { action: "promote" }));
}

/**
 * Creates a handler that lowers the strategy's autonomy level after confirmation.
 * @param {number} strategyIndex
 */
export function createDemoteHandler(strategyIndex) {
  return createActionHandler("Demote", async () => {
    const message = "Lower the level by one, immediately? A later promotion requires the owner's signature.";
    if (!(await promptForChoice("Demote", [createElement("p", "", message)], ["Lower it"]))) return;
    closeDialog();
    await sendCommand(strategyIndex, { action: "demote" });
  });
}

/**
 * Creates a handler that makes the agent sell every position after confirmation.
 * @param {number} strategyIndex
 */
function createSettleHandler(strategyIndex) {
  return createActionHandler("Settle", async () => {
    const message = "Sell every position through the usual checks, and take no new risk until you resume?";
    if (!(await promptForChoice("Settle", [createElement("p", "", message)], ["Sell every position"]))) return;
    closeDialog();
    await sendCommand(strategyIndex, { action: "settle" });
  });
}

/** Creates a text input for a decimal amount. */
function createAmountInput() {
  return createElement("input", { inputmode: "decimal", autocomplete: "off" });
}

/**
 * Prompts for the capital to add. Resolves to `undefined` if the dialog is closed.
 * @type {(status: StrategyStatus | undefined) => Promise<ActionRequest | undefined>}
 */
async function promptForFunding(status) {
  const amountInput = createAmountInput();
  const content = [
    createField(`Capital to add, in ${status?.base ?? "the base asset"}`, amountInput),
    createElement("p", "muted", "Left empty, it tops up the gas, and fills the capital of a new account."),
  ];
  if (!(await promptForChoice("Fund", content, ["Review"]))) return;
  return { action: "fund", amount: amountInput.value.trim() || null };
}

/**
 * Prompts for the amount and asset to withdraw. Resolves to `undefined` if the dialog is closed.
 * @type {(status: StrategyStatus | undefined) => Promise<ActionRequest | undefined>}
 */
async function promptForWithdrawal(status) {
  const symbols = status ? [status.base, ...status.positions.map((position) => position.symbol)] : [];
  const amountInput = createAmountInput();
  const assetSelect = createElement("select", {}, ...symbols.map((symbol) => createElement("option", {}, symbol)));
  const content = [
    createField("Amount", amountInput),
    createField("Asset", assetSelect),
    createElement("p", "muted", "Everything: ends the session, and returns each token as it is, with the gas."),
  ];
  const choice = await promptForChoice("Withdraw", content, ["Review", "Everything"]);
  if (choice !== "Review") return choice ? { action: "withdraw" } : undefined;
  const asset = assetSelect.selectedIndex > 0 ? assetSelect.value : null;
  return { action: "withdraw", amount: amountInput.value, asset };
}

/**
 * Prompts for an amount and the strategy to move it to. Resolves to `undefined` if the dialog is closed.
 * @type {(sourceIndex: number, strategyNames: string[]) => Promise<ActionRequest | undefined>}
 */
async function promptForTransfer(sourceIndex, strategyNames) {
  const amountInput = createAmountInput();
  const options = strategyNames.map(
    (name, index) => index !== sourceIndex && createElement("option", { value: index }, name),
  );
  const targetSelect = createElement("select", {}, ...options);
  const content = [createField("Amount", amountInput), createField("To", targetSelect)];
  if (!(await promptForChoice("Move capital", content, ["Review"]))) return;
  return { action: "move", amount: amountInput.value, to: Number(targetSelect.value) };
}

/**
 * Renders the buttons for the owner actions that apply to `strategy`.
 * @type {(strategyIndex: number, strategy: StrategyDetails) => Node[]}
 */
export function renderOwnerControls(strategyIndex, { status, fleet, read_only, deployed }) {
  if (read_only) {
    return [
      createPanelHeader("Owner"),
      createElement("p", "muted", "This link can read everything and change nothing."),
    ];
  }

  /** @type {(title: string, buildRequest: () => Promise<ActionRequest | undefined>, className?: string) => Node} */
  const createOwnerButton = (title, buildRequest, className) => {
    const onClick = createActionHandler(title, async () => {
      const request = await buildRequest();
      if (request) await executeOwnerAction(strategyIndex, title, request);
    });
    return createButton(title, onClick, className);
  };

  const isOnChain = !status?.on_paper;
  const authoriseTitle = status?.session ? "Renew session" : "Authorise";
  const buttons = deployed
    ? [
        createOwnerButton("Fund", () => promptForFunding(status)),
        isOnChain && createOwnerButton(authoriseTitle, async () => ({ action: "authorise" })),
        createOwnerButton("Withdraw", () => promptForWithdrawal(status)),
        fleet.length > 1 && createOwnerButton("Move capital", () => promptForTransfer(strategyIndex, fleet)),
        status?.session && createButton("Settle", createSettleHandler(strategyIndex)),
        isOnChain && createOwnerButton("Sell as owner", async () => ({ action: "exit" })),
        isOnChain && createOwnerButton("Revoke session", async () => ({ action: "revoke" }), "danger"),
      ]
    : [createOwnerButton("Deploy", async () => ({ action: "deploy", owner: await selectAccount([]) }), "primary")];
  return [
    createPanelHeader("Owner", createElement("span", "muted", "signed in your wallet")),
    createElement("div", "controls", ...buttons),
  ];
}
