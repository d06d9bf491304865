// Launches Chromium with a mock EIP-1193 wallet that signs with the devnet's unlocked accounts.

import assert from "node:assert/strict";
import { chromium } from "playwright-core";

const CHROMIUM_FLAGS = [
  "--disable-gpu",
  "--disable-quic",
  "--no-first-run",
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
];

/**
 * Opens the console at `url` with a mock wallet for `owner` that forwards signing requests to `rpc_url`.
 * The returned `pageErrors` collects uncaught exceptions, content security policy violations and cross-origin requests.
 */
export async function openConsole({ url, rpc_url, chain_id, owner }) {
  const browser = await chromium.launch({ executablePath: process.env.CHROMIUM, args: CHROMIUM_FLAGS });
  const page = await browser.newPage({ viewport: { width: 1280, height: 900 } });
  page.setDefaultTimeout(45_000);
  const pageErrors = [];
  page.on("pageerror", (error) => pageErrors.push(error.message));
  page.on("console", (message) => {
    if (/Content Security|Trusted/.test(message.text())) pageErrors.push(message.text());
  });
  page.on("request", (request) => {
    if (new URL(request.url()).origin !== new URL(url).origin) pageErrors.push(request.url());
  });

  // The wallet starts on another chain, so the page must request a chain switch.
  const wallet = { chainId: "0x1", account: owner, requestedMethods: [] };
  await page.exposeFunction("handleWalletRequest", async ({ method, params }) => {
    wallet.requestedMethods.push(method);
    if (method === "eth_requestAccounts") return [wallet.account];
    if (method === "eth_chainId") return wallet.chainId;
    if (method === "wallet_switchEthereumChain") {
      wallet.chainId = params[0].chainId;
      return null;
    }
    assert.equal(Number(wallet.chainId), chain_id);
    const body = JSON.stringify({ jsonrpc: "2.0", id: 1, method, params });
    const response = await fetch(rpc_url, { method: "POST", headers: { "Content-Type": "application/json" }, body });
    const { result, error } = await response.json();
    if (error) throw new Error(error.message);
    return result;
  });
  await page.addInitScript(() => {
    window.ethereum = { request: (request) => window.handleWalletRequest(request) };
  });
  await page.goto(url);
  return { browser, page, wallet, pageErrors };
}
