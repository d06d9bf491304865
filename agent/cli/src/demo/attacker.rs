//! Simulates an attacker who has the session key and submits operations directly to the devnet.

use alloy::primitives::Address;
use belay_chain::RpcProvider;
use belay_core::{
    Amount,
    account::{BASE_ASSET, SessionAction, SessionCall, Trade},
    mandate::Mandate,
    portfolio::Portfolio,
    quote::Order,
};
use belay_runtime::submit::OperationSubmitter;
use belay_signer::SignerClient;
use belay_strategy::Strategy;
use eyre::{OptionExt, Result};

/// Signs operations with the session key, without any of the agent's checks.
pub struct Attacker {
    submitter: OperationSubmitter,
}

/// A trade that the account rejected.
pub struct RejectedTrade {
    /// What the trade would have exchanged, such as `10000 USDC for WETH`.
    pub description: String,
    /// The account's error.
    pub revert_reason: String,
}

impl Attacker {
    /// Creates an attacker that signs with `signer` for `account`, and uses no bundler.
    pub fn new(rpc: RpcProvider, signer: SignerClient, mandate: &Mandate, account: Address) -> Result<Self> {
        Ok(Self { submitter: OperationSubmitter::new(rpc, &[], signer, mandate, account)? })
    }

    /// Submits a trade of the whole base asset balance that violates the grant. Fails if the account executes it.
    ///
    /// The trade buys the first listed asset if that exceeds the order cap and has a quote. Otherwise it buys an asset
    /// that the grant does not list.
    pub async fn submit_invalid_trade(&mut self, strategy: &Strategy, portfolio: &Portfolio) -> Result<RejectedTrade> {
        let grant = &portfolio.session.grant;
        let balance = portfolio.get_balance(BASE_ASSET).unwrap_or_default();
        let order = Order {
            asset_in: BASE_ASSET,
            asset_out: BASE_ASSET + 1,
            venue_index: 0,
            amount: balance,
            is_divisible: false,
        };
        let (session_context, _) = strategy.read_account(None, None).await?;
        let quotes = session_context.chain_reader.quote_order(&order).await.unwrap_or_default();
        let exceeds_order_cap = portfolio.equity().is_some_and(|equity| balance > grant.order_cap.mul_floor(equity));

        let unlisted_asset = grant.assets.len();
        let mut trade = Trade {
            asset_in: BASE_ASSET,
            asset_out: unlisted_asset,
            venue_index: order.venue_index,
            route: 0,
            max_amount_in: balance,
            min_amount_out: Amount::ZERO,
            trade_nonce: portfolio.snapshot.account.trade_nonce,
            approval: None,
        };
        let description = if exceeds_order_cap && let Some(quote) = quotes.first() {
            trade.asset_out = order.asset_out;
            trade.route = quote.route;
            format!("{} for {}", portfolio.format_value(balance), portfolio.get_symbol(order.asset_out))
        } else {
            "the account's funds for an asset that is not in the mandate".to_owned()
        };

        let call = SessionCall { grant: grant.number, deadline: grant.expiry, action: SessionAction::Trade(trade) };
        let outcome = self.submitter.send_without_simulation(&call).await?;
        let revert_reason = outcome.revert_reason.ok_or_eyre("the account executed the attacker's trade")?;
        Ok(RejectedTrade { description, revert_reason })
    }
}
