//! Why evaluation stops.

use std::borrow::Cow;

/// Why an expression has no value. The text is for the operator, and holds no value.
#[derive(Debug)]
pub(crate) enum Fault {
    Error(Cow<'static, str>),
    FactUnavailable(String),
    /// The answer depends on what the session could not keep.
    Forgotten,
    /// Evaluation must start again once this key of this fact is fetched.
    Lookup(usize, String),
}

impl Fault {
    #[cold]
    pub(crate) fn error(text: impl Into<Cow<'static, str>>) -> Box<Self> {
        Box::new(Self::Error(text.into()))
    }
}

pub(super) type Outcome<T> = Result<T, Box<Fault>>;
