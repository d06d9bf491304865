// The browser's wallet (EIP-1193). The wallet signs, so neither this page nor its server has access to a private key.

/** @import {ApprovalRequest, PlannedTransaction, TransactionPlan} from "./api.js" */

const RECEIPT_POLL_INTERVAL_MS = 500;

/**
 * Sends a JSON-RPC request to the injected provider. Throws if the browser has none.
 * @template T
 * @param {string} method
 * @param {unknown[]} params
 * @returns {Promise<T>}
 */
function sendWalletRequest(method, ...params) {
  /** @type {{request: (request: object) => Promise<T>} | undefined} */
  const provider = Reflect.get(window, "ethereum");
  if (!provider) throw new Error("this browser has no wallet: install one, or use the same command in a terminal");
  return provider.request({ method, params });
}

/**
 * Encodes the integer `value` as a hexadecimal JSON-RPC quantity.
 * @param {string | number} value
 */
function encodeQuantity(value) {
  return `0x${BigInt(value).toString(16)}`;
}

/**
 * Returns the first wallet account that is in `allowedAddresses`. Throws if there is none.
 * @param {string[]} allowedAddresses The first is the owner. An empty list allows any account.
 */
export async function selectAccount(allowedAddresses) {
  /** @type {string[]} */
  const accounts = await sendWalletRequest("eth_requestAccounts");
  const allowedSet = new Set(allowedAddresses.map((address) => address.toLowerCase()));
  const account = accounts.find((address) => !allowedSet.size || allowedSet.has(address.toLowerCase()));
  if (!account) {
    throw new Error(
      `this action requires ${allowedAddresses[0] ?? "an account"}, but the wallet provides ${accounts[0] ?? "none"}`,
    );
  }
  return account;
}

/**
 * Switches the wallet to `chainId`. Throws if the wallet remains on another chain.
 * @param {number} chainId
 */
async function switchChain(chainId) {
  const isOnChain = async () => Number(await sendWalletRequest("eth_chainId")) === chainId;
  if (await isOnChain()) return;
  await sendWalletRequest("wallet_switchEthereumChain", { chainId: encodeQuantity(chainId) });
  if (!(await isOnChain())) throw new Error(`switch the wallet to chain ${chainId}`);
}

/**
 * Returns the approver's EIP-712 signature of an approval request.
 * @type {(approval: ApprovalRequest) => Promise<string>}
 */
export async function signApproval({ approver, chain_id, typed_data }) {
  const signer = await selectAccount([approver]);
  await switchChain(chain_id);
  return sendWalletRequest("eth_signTypedData_v4", signer, JSON.stringify(typed_data));
}

/**
 * Sends `transaction` and waits for its receipt, because the next transaction of `plan` may depend on it. Throws if
 * it reverts.
 * @type {(plan: TransactionPlan, transaction: PlannedTransaction) => Promise<void>}
 */
export async function sendTransaction({ chain_id, senders }, { to, value, data }) {
  const from = await selectAccount(senders);
  await switchChain(chain_id);
  const hash = await sendWalletRequest("eth_sendTransaction", {
    from,
    to,
    value: encodeQuantity(value),
    data,
    chainId: encodeQuantity(chain_id),
  });
  for (;;) {
    // A failed receipt request does not mean that the transaction failed, so polling continues.
    /** @type {{status: string} | null} */
    const receipt = await sendWalletRequest("eth_getTransactionReceipt", hash).catch(() => null);
    if (receipt && Number(receipt.status) === 1) return;
    if (receipt) throw new Error(`transaction ${hash} reverted and changed nothing`);
    await new Promise((resolve) => setTimeout(resolve, RECEIPT_POLL_INTERVAL_MS));
  }
}
