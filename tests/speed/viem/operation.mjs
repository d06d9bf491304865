// Signs and sends Belay's own `trade` with viem, on the same account, chain and bundler.
import { createPublicClient, encodeFunctionData, http, parseAbi } from "viem";
import {
  createBundlerClient,
  entryPoint08Abi,
  getUserOperationTypedData,
  toSmartAccount,
} from "viem/account-abstraction";
import { privateKeyToAccount } from "viem/accounts";

const {
  node: nodeUrl,
  bundler: bundlerUrl,
  entryPoint,
  account,
  key: privateKey,
  grant,
  count: tradeNonce,
  deadline,
  operations: operationCount,
} = JSON.parse(process.argv[2]);
const signer = privateKeyToAccount(privateKey);
const abi = parseAbi([
  "function trade((uint256,uint256,uint256,uint256,uint256,uint256,uint256,uint256,uint256,bytes32))",
]);
const decisionId = `0x${"02".repeat(32)}`;

/** Encodes the call data of a 100 USDC buy with the trade nonce `nonce`. */
function encodeTrade(nonce) {
  return encodeFunctionData({ abi, args: [[grant, deadline, 1, 0, 0, 500, 100_000_000, 1, nonce, decisionId]] });
}

/** Returns the session key's EIP-712 signature of `userOperation`. */
function signOperation(userOperation) {
  return signer.signTypedData(
    getUserOperationTypedData({ chainId: 31337, entryPointAddress: entryPoint, userOperation }),
  );
}

const gasLimits = { callGasLimit: 200_000n, verificationGasLimit: 80_000n, preVerificationGas: 50_000n };
const durationsNs = [];
for (let index = 0; index < operationCount; index++) {
  const startTime = process.hrtime.bigint();
  const fees = { maxFeePerGas: 2_000_000n, maxPriorityFeePerGas: 1n };
  await signOperation({ sender: account, nonce: BigInt(index), callData: encodeTrade(index), ...gasLimits, ...fees });
  durationsNs.push(Number(process.hrtime.bigint() - startTime));
}
durationsNs.sort((left, right) => left - right);

let roundTripCount = 0;

/**
 * Creates an HTTP transport for `url` that counts sequential round trips in `roundTripCount`. A request's depth is one
 * more than the greatest depth completed when it starts, so concurrent requests count once.
 */
function createCountingTransport(url) {
  return (options) => {
    const transport = http(url)(options);
    const sendRequest = async (call) => {
      const depth = roundTripCount + 1;
      const response = await transport.request(call);
      roundTripCount = Math.max(roundTripCount, depth);
      return response;
    };
    return { ...transport, request: sendRequest };
  };
}

const chain = {
  id: 31337,
  name: "local",
  nativeCurrency: { decimals: 18, name: "Ether", symbol: "ETH" },
  rpcUrls: { default: { http: [nodeUrl] } },
};
const client = createPublicClient({ chain, transport: createCountingTransport(nodeUrl) });
const smartAccount = await toSmartAccount({
  client,
  entryPoint: { abi: entryPoint08Abi, address: entryPoint, version: "0.8" },
  getAddress: async () => account,
  encodeCalls: async () => encodeTrade(tradeNonce),
  getFactoryArgs: async () => ({}),
  getStubSignature: async () => signer.signMessage({ message: "stub" }),
  signUserOperation: (operation) => signOperation({ ...operation, sender: account }),
});
// Cache viem's deployment check before counting, because a long-running agent would make that request only once.
await smartAccount.isDeployed();
roundTripCount = 0;
await createBundlerClient({
  account: smartAccount,
  chain,
  client,
  transport: createCountingTransport(bundlerUrl),
}).sendUserOperation({
  calls: [{ to: account }],
  maxPriorityFeePerGas: 20_000_000n,
  maxFeePerGas: 40_000_000n,
  nonce: undefined,
});
console.log(JSON.stringify({ sign_ns: durationsNs[operationCount / 2], round_trips: roundTripCount }));
