//! The reasons for which the account halts purchases.

/// The cause of a halt. A halted account accepts no trade other than an exit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum HaltReason {
    /// Equity fell to the owner's risk threshold.
    #[strum(to_string = "equity fell to the risk threshold")]
    RiskThreshold,
    /// The cumulative shortfall reached the grant's `loss_budget`.
    #[strum(to_string = "the loss budget is spent")]
    LossBudget,
    /// The drawdown from peak equity reached the mandate's limit.
    #[strum(to_string = "the drawdown from peak equity reached its limit")]
    Drawdown,
    /// A proposer repeatedly submitted oversize orders, as if to discover the limits.
    #[strum(to_string = "repeated oversize orders indicate probing of the limits")]
    Probing,
    /// The owner or the guardian requested the halt.
    #[strum(to_string = "the owner or the guardian requested a halt")]
    Requested,
}
