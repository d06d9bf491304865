//! The error type that distinguishes invalid user input from a runtime failure.

/// An invalid argument, setting or file supplied by the user. The message names the input and the remedy.
///
/// `belay` exits with code 2 if an error's source chain contains this type.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct InvalidInputError(pub String);

/// Builds an [`InvalidInputError`] from `format!` arguments.
#[macro_export]
macro_rules! invalid_input {
    ($($message:tt)*) => { $crate::InvalidInputError(format!($($message)*)) };
}
