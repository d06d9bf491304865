//! The priority class of a user operation.

/// Whether a user operation is a protective exit, which changes how its fees are bid and budgeted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Urgency {
    /// Any operation other than a protective exit.
    Normal,
    /// A protective exit.
    Urgent,
}

impl Urgency {
    /// Returns whether this is [`Urgency::Urgent`].
    pub fn is_urgent(self) -> bool {
        self == Self::Urgent
    }
}
