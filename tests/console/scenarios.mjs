// Browser test scenarios. tests/console.rs sets up each one and checks the chain state afterwards.
// Usage: node scenarios.mjs SCENARIO PARAMETERS_JSON

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { openConsole } from "./browser.mjs";

const SCENARIOS = {
  supervise: testSupervision,
  own: testOwnerLifecycle,
  climb: testPromotionAndDemotion,
  audit: testReadOnlyAccess,
};

const runScenario = SCENARIOS[process.argv[2]];
const parameters = JSON.parse(process.argv[3]);
const { browser, page, wallet, pageErrors } = await openConsole(parameters);

/** Clicks the button whose accessible name is exactly `name`. */
function clickButton(name) {
  return page.getByRole("button", { name, exact: true }).click();
}

/** Waits until an element that matches `selector` and contains `text` is visible. */
function waitForText(selector, text) {
  return page.locator(selector, { hasText: text }).first().waitFor();
}

/** Signs the transaction plan in the open dialog, asserts that it succeeded, and closes the dialog. */
async function signPlan() {
  await clickButton("Sign in wallet");
  assert.equal(await page.locator("dialog .notice").last().textContent(), "Done.");
  await clickButton("Close");
}

/** Resizes the viewport to a width of 375 pixels and waits until the page has no horizontal overflow. */
async function assertMobileLayout() {
  await page.setViewportSize({ width: 375, height: 740 });
  await page.waitForFunction(() => document.documentElement.scrollWidth <= 375);
}

/** Checks the chart and the escaping of text, then denies, approves, pauses, resumes, sells and revokes. */
async function testSupervision() {
  await waitForText("h1", "2 trades wait for approval");
  await page.locator("#inbox article", { hasText: "1200 USDC" }).getByRole("button", { name: "Deny" }).click();
  await clickButton("Deny it");
  await waitForText("#log .badge", "denied");
  await waitForText("h1", "A trade waits for approval");
  assert.equal(new URL(page.url()).hash, "");
  assert((await page.locator("#chart .series.equity").boundingBox()).width > 600);
  const renderedEquities = await page
    .locator("#chart .hover-area")
    .evaluateAll((areas) => areas.map((area) => area.dataset.equity));
  assert.deepEqual(renderedEquities.slice(0, parameters.equities.length), parameters.equities);
  assert.equal(await page.locator("#chart .trade.buy").count(), 1);
  await waitForText("#chart", "Goal 15,000");
  await waitForText("#chart", "Risk threshold 8,500");
  await waitForText("#stages li.success", "Observe");

  await waitForText("#inbox dd", parameters.rationale);
  await page.locator("#inbox summary").click();
  await waitForText("#inbox .explanation", "Checks");
  await page.locator("#log button.log-row").first().click();
  await waitForText("dialog .explanation", parameters.rationale);
  assert.equal(await page.locator("main img, main script, dialog img, dialog script").count(), 0);
  assert.equal(await page.evaluate(() => window.ran), undefined);
  await clickButton("Close");
  await assertMobileLayout();

  await clickButton("Approve in wallet");
  await page.locator("#chart .trade.buy").nth(1).waitFor();
  await waitForText("h1", "All is well");
  assert(wallet.requestedMethods.includes("eth_signTypedData_v4"));

  wallet.requestedMethods = [];
  await clickButton("Pause");
  await waitForText("#banner .badge", "paused");
  await clickButton("Resume");
  await waitForText("#banner .badge", "active");
  assert.deepEqual(wallet.requestedMethods, []);

  await clickButton("Sell as owner");
  await signPlan();
  await waitForText("#banner .badge", "restricted");
  await clickButton("Resume");
  await signPlan();
  await waitForText("#banner .badge", "active");

  wallet.account = `0x${"11".repeat(20)}`;
  await clickButton("Revoke session");
  await clickButton("Sign in wallet");
  await waitForText("dialog [role=alert]", "this action requires");
  await clickButton("Close");
  wallet.account = parameters.owner;
  await clickButton("Revoke session");
  await signPlan();
  await waitForText("#banner .badge", "expired");
}

/** Deploys, funds and authorises an account, moves capital to another strategy, and withdraws the remainder. */
async function testOwnerLifecycle() {
  await waitForText("h1", "need attention");
  await assertMobileLayout();
  await page.locator("#fleet a").first().click();
  await clickButton("Deploy");
  await signPlan();
  await clickButton("Fund");
  await clickButton("Review");
  await signPlan();
  await clickButton("Authorise");
  await waitForText("dialog .loss-bound", "A stolen session key can take");
  await signPlan();
  await waitForText("#banner .badge", "authorised");
  await waitForText("h1", "The agent is not running");
  await clickButton("Move capital");
  await page.getByLabel("Amount").fill("300");
  await clickButton("Review");
  await signPlan();
  await waitForText("#metrics", "700.00");
  await clickButton("Withdraw");
  await clickButton("Everything");
  await signPlan();
  await waitForText("#banner .badge", "expired");
}

/** Promotes a paper strategy with an owner transaction, then demotes it. */
async function testPromotionAndDemotion() {
  await waitForText("#banner", "on paper");
  await waitForText("#chart", "Baseline");
  await waitForText("#ladder", "Evidence for approved");
  await clickButton("Promote");
  await waitForText("dialog", "on this evidence");
  await clickButton("Close");
  await page.reload();
  await waitForText("#banner", "on paper");
  await clickButton("Promote");
  await signPlan();
  await waitForText("#ladder li.success", "Approved");
  await clickButton("Demote");
  await clickButton("Lower it");
  await waitForText("#ladder li.success", "Shadow");
}

/** Checks that a read-only token has no controls, a missing token no data, and another origin no API access. */
async function testReadOnlyAccess() {
  await waitForText("#breadcrumb", "read-only");
  await waitForText("#metrics", "10,000.00");
  assert.equal(await page.locator("#banner button, #owner button").count(), 0);

  const anonymousPage = await browser.newPage();
  await anonymousPage.goto(new URL(parameters.url).origin);
  await anonymousPage.locator("[role=alert]", { hasText: "open the link" }).waitFor();
  assert(!(await anonymousPage.content()).includes("10,000"));

  const foreignServer = createServer((_, response) => response.end("another site")).listen(0, "127.0.0.1");
  await once(foreignServer, "listening");
  await anonymousPage.goto(`http://127.0.0.1:${foreignServer.address().port}`);
  const sendPauseCommand = ({ url, token }) => {
    const headers = { Authorization: `Bearer ${token}`, "Content-Type": "application/json" };
    return fetch(url, { method: "POST", headers, body: '{"action":"pause"}' }).then(
      () => "sent",
      () => "rejected",
    );
  };
  const url = `${new URL(parameters.url).origin}/api/strategies/0/tell`;
  assert.equal(await anonymousPage.evaluate(sendPauseCommand, { url, token: parameters.token }), "rejected");
  foreignServer.close();
}

try {
  await runScenario();
  assert.deepEqual(pageErrors, []);
} catch (error) {
  console.error(pageErrors, await page.locator("body").innerText());
  process.exitCode = 1;
  throw error;
} finally {
  await browser.close();
}
