#!/usr/bin/env node
// Mutation test: disables each check in contracts/src in turn, and fails if a mutant survives the tests.
// Arguments filter the mutants by source text. An instrumented copy of the contracts is compiled once, and
// `block.number` selects the active mutant.
const { spawnSync } = require("node:child_process");
const fs = require("node:fs");
const path = require("node:path");
const solc = require("solc");

/** @typedef {{ nodeType: string, src: string, [field: string]: any }} Node */
/** @typedef {{ node: Node, before: string, after: string }} Mutation `#` in `before` is the mutant's condition. */

const ROOT = path.join(__dirname, "..");
const WORK_DIRECTORY = path.join(ROOT, "cache/mutate");
const TEST_SUITE = process.env.BELAY_MUTATE_TESTS ?? "account";
const SWITCH_SOURCE = `// SPDX-License-Identifier: MIT
pragma solidity 0.8.30;
function readIsActive(uint256 id) view returns (bool) { return block.number == id; }
function isMutantActive(uint256 id) pure returns (bool) {
    function(uint256) view returns (bool) viewFunction = readIsActive;
    function(uint256) pure returns (bool) pureFunction;
    assembly { pureFunction := viewFunction }
    return pureFunction(id);
}`;

/** Mutants that cannot change any result, each with the reason. @type {Record<string, string>} */
const EQUIVALENT_MUTANTS = {
  "BelayAccount.sol: msg.sender": "any address may call latch",
  "PricingLib.sol: amount == 0": "the early return only skips pricing a zero balance",
  "PricingLib.sol: baseAmount != 0": "a strict read has already reverted, and a non-strict read yields 0 either way",
  "PricingLib.sol: assetAmount != 0": "a strict read has already reverted, and a non-strict read yields 0 either way",
};

/** @param {any} tree @returns {Node[]} */
function collectNodes(tree) {
  if (tree === null || typeof tree !== "object") return [];
  return [...(tree.nodeType ? [tree] : []), ...Object.values(tree).flatMap(collectNodes)];
}

/** @param {Node} node @param {string} operator @returns {Node[]} */
function flattenOperands(node, operator) {
  if (node.operator !== operator) return [node];
  return [...flattenOperands(node.leftExpression, operator), ...flattenOperands(node.rightExpression, operator)];
}

/** @param {Node} node @param {Set<string>} stateVariables @returns {Mutation[]} */
function findMutations(node, stateVariables) {
  /** @type {(node: Node) => Mutation} */
  const forceTrue = (node) => ({ node, before: "(# || ", after: ")" });
  /** @type {(node: Node) => Mutation} */
  const forceFalse = (node) => ({ node, before: "(!# && ", after: ")" });

  if (node.nodeType === "FunctionCall" && node.expression.name === "require") {
    return flattenOperands(node.arguments[0], "&&").map(forceTrue);
  }
  if (node.nodeType === "IfStatement") {
    const { condition } = node;
    return condition.operator === "&&"
      ? flattenOperands(condition, "&&").map(forceTrue)
      : flattenOperands(condition, "||").map(forceFalse);
  }
  if (node.nodeType === "ModifierInvocation") {
    return [{ node: node.arguments[0], before: "# ? msg.sender : ", after: "" }];
  }
  // Removable statements: a revert, a call to a private, `check*` or `validate*` function, or a state variable write.
  const { expression: callee, leftHandSide } = node.nodeType === "ExpressionStatement" ? node.expression : {};
  const isRemovable =
    node.nodeType === "RevertStatement" ||
    /^(_|check|validate)/.test(callee?.name ?? callee?.memberName ?? "") ||
    collectNodes(leftHandSide).some((target) => stateVariables.has(target.name));
  return isRemovable ? [{ node, before: "{ if (!#) ", after: "; }" }] : [];
}

/**
 * Instruments `file` in place, and appends each mutant's label to `mutants`.
 * @param {string} file
 * @param {string[]} mutants
 */
function instrumentFile(file, mutants) {
  const source = fs.readFileSync(path.join(WORK_DIRECTORY, file), "latin1");
  const settings = { stopAfter: "parsing", outputSelection: { "*": { "": ["ast"] } } };
  const input = { language: "Solidity", sources: { [file]: { content: source } }, settings };
  const nodes = collectNodes(JSON.parse(solc.compile(JSON.stringify(input))).sources[file].ast);
  const members = nodes.filter((node) => node.nodeType === "ContractDefinition").flatMap((contract) => contract.nodes);
  const stateVariables = new Set(members.filter((member) => member.mutability === "mutable").map(({ name }) => name));

  const characters = source.split("");
  for (const { node, before, after } of nodes.flatMap((node) => findMutations(node, stateVariables))) {
    const [start, length] = node.src.split(":").map(Number);
    const text = source.slice(start, start + length).replace(/\s+/g, " ");
    const id = mutants.push(`${path.basename(file)}:${source.slice(0, start).split("\n").length}: ${text}`);
    const endIndex = after.startsWith(";") ? start + length : start + length - 1;
    characters[start] = before.replace("#", `isMutantActive(${id})`) + characters[start];
    characters[endIndex] = after.startsWith(";") ? after : characters[endIndex] + after;
  }
  fs.writeFileSync(
    path.join(WORK_DIRECTORY, file),
    `${characters.join("")}\nimport {isMutantActive} from "contracts/MutantSwitch.sol";\n`,
    "latin1",
  );
}

/** Runs the tests with mutant `id` active (0 for none). Returns the first failing test. @param {number} id */
function runTests(id) {
  const env = { ...process.env, FOUNDRY_PROFILE: "quick", FOUNDRY_OPTIMIZER: "false", FOUNDRY_BLOCK_NUMBER: `${id}` };
  const args = ["test", "--fail-fast", "--threads", "1"];
  const result = spawnSync(path.join(WORK_DIRECTORY, "scripts/forge"), args, {
    cwd: WORK_DIRECTORY,
    env,
    encoding: "utf8",
  });
  const failedTest = result.stdout.match(/^\[FAIL.*? ((?:test|invariant)_\w+|setUp)\(/ms)?.[1];
  if (!failedTest && (result.status !== 0 || !result.stdout.includes("[PASS]"))) {
    throw new Error(result.stdout + result.stderr);
  }
  return failedTest;
}

fs.rmSync(path.join(WORK_DIRECTORY, "contracts"), { recursive: true, force: true });
for (const directory of ["src", "devnet", "test/support", `test/${TEST_SUITE}`]) {
  fs.cpSync(path.join(ROOT, "contracts", directory), path.join(WORK_DIRECTORY, "contracts", directory), {
    recursive: true,
  });
}
for (const file of ["foundry.toml", "scripts/forge"]) fs.cpSync(path.join(ROOT, file), path.join(WORK_DIRECTORY, file));
// forge runs `solc --version` on every invocation. This wrapper avoids loading solc, which takes longer than the tests.
const compilerWrapper = `#!/bin/sh
case "$*" in *--version*) echo "Version: ${solc.version()}" ;; *) exec "${ROOT}/scripts/solc" "$@" ;; esac`;
fs.writeFileSync(path.join(WORK_DIRECTORY, "scripts/solc"), compilerWrapper, { mode: 0o755 });
fs.rmSync(path.join(WORK_DIRECTORY, "node_modules"), { force: true });
fs.symlinkSync(path.join(ROOT, "node_modules"), path.join(WORK_DIRECTORY, "node_modules"));
fs.writeFileSync(path.join(WORK_DIRECTORY, "contracts/MutantSwitch.sol"), SWITCH_SOURCE);

/** @type {string[]} */
const mutants = [];
const sourceFiles = fs.readdirSync(path.join(WORK_DIRECTORY, "contracts/src"), { recursive: true, encoding: "utf8" });
for (const file of sourceFiles.sort()) {
  if (file.endsWith(".sol")) instrumentFile(`contracts/src/${file}`, mutants);
}
const baselineFailure = runTests(0);
if (baselineFailure) throw new Error(`${baselineFailure} fails with no mutant active`);

const filters = process.argv.slice(2);
const counts = { killed: 0, equivalent: 0, SURVIVED: 0 };
for (const [index, mutant] of mutants.entries()) {
  if (filters.length > 0 && !filters.some((text) => mutant.includes(text))) continue;
  const failedTest = runTests(index + 1);
  const equivalenceReason = EQUIVALENT_MUTANTS[mutant.replace(/:\d+/, "")];
  const outcome = failedTest ? "killed" : equivalenceReason ? "equivalent" : "SURVIVED";
  counts[outcome] += 1;
  console.log(`${outcome.padEnd(10)} ${mutant}  (${failedTest ?? equivalenceReason ?? "no test fails"})`);
}
console.log(`${counts.killed} killed, ${counts.equivalent} equivalent, ${counts.SURVIVED} survived`);
process.exitCode = counts.SURVIVED === 0 && counts.killed > 0 ? 0 : 1;
