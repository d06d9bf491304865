//! Plans the grant of a session: the first one, a renewal or a promotion.

mod grant;
mod history;
mod level;
mod notes;

pub(crate) use grant::LevelCheck;
pub use grant::{AuthorisationPlan, FundingOrder, SessionKeySource};
pub use level::get_max_grantable_level;
