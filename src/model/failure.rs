//! Why a provider did not answer, in the few kinds that call for different cures.

use serde::{Deserialize, Serialize};
use strum::IntoStaticStr;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum ErrorKind {
    Quota,
    Auth,
    RateLimit,
    Context,
    Server,
    Network,
    Other,
}
