//! The dimensions of fault injection: the fault, the trade that it interrupts, and the route of that trade.

/// How the agent submits operations.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SubmissionRoute {
    /// The relay key sends transactions to the node.
    Relay,
    /// Alto receives the operations. The relay remains the fallback, as in production.
    Bundler,
}

impl SubmissionRoute {
    pub const ALL: [Self; 2] = [Self::Relay, Self::Bundler];
}

/// A fault to inject. "The connection" is to the node on the relay route, and to Alto on the bundler route.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FaultKind {
    /// The agent receives SIGKILL and is restarted.
    KillAgent,
    /// The signer receives SIGKILL.
    KillSigner,
    /// The connection delivers a request and loses its response.
    DroppedResponse,
    /// The connection loses a request.
    DroppedRequest,
    /// The connection delivers a submission twice, or the node repeats each log.
    Duplication,
    /// The connection acknowledges a submission and discards it.
    DroppedSubmission,
    /// The connection delivers a submission and delays its response beyond the request timeout.
    Timeout,
    /// The connection responds with HTTP 429 for a period.
    RateLimit,
    /// The node is two blocks behind for a period.
    LaggingNode,
    /// The latest one or two blocks are replaced.
    Reorg,
    /// The agent cannot write to any file for a period.
    FullDisk,
}

impl FaultKind {
    pub const ALL: [Self; 11] = [
        Self::KillAgent,
        Self::KillSigner,
        Self::DroppedResponse,
        Self::DroppedRequest,
        Self::Duplication,
        Self::DroppedSubmission,
        Self::Timeout,
        Self::RateLimit,
        Self::LaggingNode,
        Self::FullDisk,
        Self::Reorg,
    ];
}

/// The trade that is in progress when a fault is injected.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TradeKind {
    /// A proposal to buy WETH.
    Purchase,
    /// A proposal to sell part of the WETH position.
    Sale,
    /// The agent's own sale of the whole position, after the price falls below its stop-loss.
    ProtectiveExit,
}

impl TradeKind {
    pub const ALL: [Self; 3] = [Self::Purchase, Self::Sale, Self::ProtectiveExit];
}

/// One fault during one trade.
#[derive(Clone, Copy, Debug)]
pub struct FaultCase {
    pub fault: FaultKind,
    pub trade: TradeKind,
}
