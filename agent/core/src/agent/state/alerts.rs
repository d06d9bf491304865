//! Deduplication of alerts.

use crate::record::AlertKind;

/// The alerts whose cause still holds. An alert is recorded once, and again only after it has been cleared.
#[derive(Clone, Debug, Default)]
pub(crate) struct AlertTracker {
    pub(super) active_alerts: Vec<AlertKind>,
}

impl AlertTracker {
    pub fn as_slice(&self) -> &[AlertKind] {
        &self.active_alerts
    }

    /// Marks `kind` as active. Returns whether it was inactive, in which case the caller records the alert.
    pub fn activate_alert(&mut self, kind: AlertKind) -> bool {
        let is_new = !self.active_alerts.contains(&kind);
        if is_new {
            self.active_alerts.push(kind);
        }
        is_new
    }

    pub fn clear_alert(&mut self, kind: AlertKind) {
        self.active_alerts.retain(|active| *active != kind);
    }
}
