//! The equity peak that the drawdown limit is measured from.

use rust_decimal::Decimal;

use crate::{Amount, Bps};

/// The ratio to the previous peak that equity must reach to set a new one. Each new peak is written to the journal, so
/// the peak moves in steps.
const MIN_PEAK_RATIO: Bps = Bps(10_010);

/// Equity and capital when their ratio was highest. A deposit or a withdrawal does not change the ratio.
#[derive(Clone, Copy, Debug)]
pub(super) struct EquityPeak {
    pub equity: Amount,
    pub capital: Amount,
}

/// The result of comparing equity with the peak.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum DrawdownStatus {
    Unchanged,
    NewPeak,
    LimitReached,
}

/// Tracks the equity peak across restarts and renewals.
#[derive(Clone, Debug, Default)]
pub(crate) struct DrawdownTracker {
    pub(super) peak: Option<EquityPeak>,
    /// The logs that precede the current grant are unread, and one of them may reset the peak.
    pub(super) is_peak_unverified: bool,
    /// The capital in the mandate that was last granted. A peak is not comparable across different values.
    pub(super) mandate_capital: Decimal,
}

impl DrawdownTracker {
    pub fn reset_peak(&mut self) {
        self.peak = None;
    }

    /// Suspends tracking until [`Self::mark_peak_verified`], and resets the peak if `mandate_capital` has changed.
    pub fn begin_session(&mut self, mandate_capital: Decimal) {
        if self.mandate_capital != mandate_capital {
            self.reset_peak();
        }
        self.mandate_capital = mandate_capital;
        self.is_peak_unverified = true;
    }

    pub fn mark_peak_verified(&mut self) {
        self.is_peak_unverified = false;
    }

    /// Compares `equity` with the peak, scaled to the account's current `capital`, and raises the peak if it is higher.
    pub fn track_equity(&mut self, equity: Amount, capital: Amount, max_drawdown: Bps) -> DrawdownStatus {
        if self.is_peak_unverified {
            return DrawdownStatus::Unchanged;
        }
        if let Some(peak) = self.peak {
            let peak_equity = peak.equity.mul_div(capital.0, peak.capital.0);
            if equity <= max_drawdown.to_complement().mul_floor(peak_equity) {
                return DrawdownStatus::LimitReached;
            }
            if equity < MIN_PEAK_RATIO.mul_floor(peak_equity) {
                return DrawdownStatus::Unchanged;
            }
        }
        self.peak = Some(EquityPeak { equity, capital });
        DrawdownStatus::NewPeak
    }
}
