// A minimal viem script: reads the block number once, then prints its resident set size in bytes.
import { createPublicClient, http } from "viem";
import "viem/account-abstraction";

await createPublicClient({ transport: http(process.argv[2]) }).getBlockNumber();
console.log(process.memoryUsage().rss);
