//! ERC-20 reads that do not depend on a mandate.

use alloy::{
    primitives::{Address, U256},
    sol,
};
use belay_chain::RpcError;
use belay_core::{Amount, text::round_amount};

use crate::account::AccountClient;

sol! {
    interface IToken {
        function balanceOf(address holder) returns (uint256);
        function allowance(address holder, address spender) returns (uint256);
        function approve(address spender, uint256 amount);
        function decimals() returns (uint8);
        function symbol() returns (string);
    }
}

impl AccountClient {
    /// Fetches the balance of `holder`, in base units of `token`.
    pub(crate) async fn fetch_token_balance(&self, token: Address, holder: Address) -> Result<U256, RpcError> {
        self.rpc.call_contract(token, &IToken::balanceOfCall { holder }).await
    }

    /// Describes the account's balance of `token`, such as "5 USDC".
    ///
    /// Returns `None` only if the balance is zero or `token` has no code. After a failed read, the account may still
    /// hold the token, so the text names its address instead of an amount.
    pub(crate) async fn describe_token_balance(&self, token: Address) -> Option<String> {
        let balance = self.fetch_token_balance(token, self.get_address()).await;
        if balance.as_ref().is_ok_and(U256::is_zero)
            || self.rpc.fetch_code(token).await.is_ok_and(|code| code.is_empty())
        {
            return None;
        }
        let (decimals, symbol) = tokio::join!(
            self.rpc.call_contract(token, &IToken::decimalsCall {}),
            self.rpc.call_contract(token, &IToken::symbolCall {})
        );
        let (Ok(balance), Ok(decimals), Ok(symbol)) = (balance, decimals, symbol) else {
            return Some(format!("the entire balance of token {token}"));
        };
        Some(format!("{} {symbol:.32}", round_amount(Amount::from(balance).to_decimal(decimals))))
    }
}
