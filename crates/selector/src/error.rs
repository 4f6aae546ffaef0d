//! Why a selector is refused.

use crate::{NESTING_MAX, TEXT_BYTES_MAX};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{cause} at byte {offset}")]
pub struct Error {
    cause: Cause,
    offset: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Cause {
    #[error("the selector passes the limit of {TEXT_BYTES_MAX} bytes")]
    TooLong,
    #[error("the selector nests deeper than {NESTING_MAX} levels")]
    TooDeep,
    #[error("unexpected character {0:?}")]
    Character(char),
    #[error("unclosed {0}")]
    Unclosed(&'static str),
    #[error("malformed or out-of-range number")]
    Number,
    #[error("expected {0}")]
    Expected(&'static str),
    #[error("{0} are unsupported")]
    Unsupported(&'static str),
}

impl Cause {
    pub(crate) fn at(self, offset: usize) -> Error {
        Error { cause: self, offset }
    }
}
