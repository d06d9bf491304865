//! The Alto ERC-4337 bundler, run as a child process against the local chain.

use alloy::{primitives::B256, signers::local::PrivateKeySigner};
use eyre::{Result, ensure};

use crate::{
    anvil::{AnvilClient, INITIAL_BALANCE_WEI},
    options::EntryPointVersion,
    process::{self, ServerProcess, SupervisedProcess},
    tools::{ALTO_V08_TOOLSET, ALTO_V09_TOOLSET, COMMAND_NOT_FOUND_EXIT_CODE, INSTALL_NODE_HINT},
};

/// Binds Alto to a free loopback port and prints the address. Alto itself always listens on every interface.
const LOOPBACK_ONLY_PRELOAD: &str = "data:text/javascript,\
    import { Server } from 'node:net';\
    const originalListen = Server.prototype.listen;\
    Server.prototype.listen = function (options, ...rest) {\
        this.once('listening', () =>\
            console.log('Listening on ' + this.address().address + ':' + this.address().port));\
        const callbacks = rest.filter((argument) => typeof argument === 'function');\
        return originalListen.call(this, { port: 0, host: '127.0.0.1' }, ...callbacks);\
    };";

/// Reports a priority fee of 0.001 gwei to Alto, as on an L2. Anvil always suggests 1 gwei, which Alto would require.
const LOW_PRIORITY_FEE_PRELOAD: &str = "data:text/javascript,\
    const originalFetch = fetch;\
    globalThis.fetch = async (url, request) => {\
        if (!String(request && request.body).includes('eth_maxPriorityFeePerGas')) return originalFetch(url, request);\
        return Response.json({ jsonrpc: '2.0', id: JSON.parse(request.body).id, result: '0xf4240' });\
    };";

/// Starts Alto for `entry_point` on the chain at `rpc_url`, and waits until it listens.
pub async fn start_bundler(
    client: &AnvilClient,
    rpc_url: &str,
    entry_point: EntryPointVersion,
) -> Result<ServerProcess> {
    // Alto 0.0.20 is the first release to support EntryPoint v0.9, and its safe mode rejects every operation on Anvil.
    let (toolset, safe_mode) = match entry_point {
        EntryPointVersion::V08 => (ALTO_V08_TOOLSET, "true"),
        EntryPointVersion::V09 => (ALTO_V09_TOOLSET, "false"),
    };
    let node_modules = toolset.fetch_packages().await?;
    let mut command = process::build_isolated_command("node");
    command.current_dir(&node_modules);
    command.args(["--import", LOOPBACK_ONLY_PRELOAD, "--import", LOW_PRIORITY_FEE_PRELOAD]);
    command.args(["@pimlico/alto/esm/cli/alto.js", "run"]);
    command.args(["--rpc-url", rpc_url, "--safe-mode", safe_mode]);
    command.args(["--entrypoints", &entry_point.to_address().to_string()]);
    command.args(["--polling-interval", "200", "--log-level", "error"]);
    command.args(["--executor-private-keys", &create_funded_key(client).await?.to_string()]);
    command.args(["--utility-private-key", &create_funded_key(client).await?.to_string()]);

    let (process, output) = SupervisedProcess::spawn(command)?;
    match process::wait_for_server_url("Alto", output).await {
        Ok(url) => Ok(ServerProcess { process, url }),
        Err(error) => {
            let exit_code = process.wait_for_exit()?.code();
            ensure!(
                exit_code != Some(COMMAND_NOT_FOUND_EXIT_CODE),
                "the bundler requires Node.js, which was not found. {INSTALL_NODE_HINT}"
            );
            Err(error)
        }
    }
}

/// Generates a private key and funds its account with ETH.
async fn create_funded_key(client: &AnvilClient) -> Result<B256> {
    let private_key = B256::from(rand::random::<[u8; 32]>());
    let account = PrivateKeySigner::from_bytes(&private_key)?.address();
    client.set_balance(account, INITIAL_BALANCE_WEI).await?;
    Ok(private_key)
}
