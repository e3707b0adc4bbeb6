//! The one error type of the engine.

/// Why a call failed. Each message names the cause and, where there is one, the remedy.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An argument or a count cannot be used.
    #[error("{0}")]
    Invalid(String),
    /// A cell type, gene or other name is not in the model.
    #[error("{0}")]
    UnknownName(String),
    /// The result would not fit in memory.
    #[error("{0}")]
    TooLarge(String),
    /// The bytes are not a model that this version can open.
    #[error("{0}")]
    Format(String),
    /// [`Control::cancel`](crate::Control::cancel) was called.
    #[error("the work was cancelled")]
    Cancelled,
    /// A file could not be read or written.
    #[error(transparent)]
    Io(#[from] std::io::Error),
    /// A [`RowBlocks`](crate::counts::RowBlocks) source failed for a reason of its own.
    #[error(transparent)]
    Source(Box<dyn std::error::Error + Send + Sync>),
}

pub type Result<T> = std::result::Result<T, Error>;

/// Returns [`Error::Invalid`] with a formatted message unless the condition holds. NaN fails every comparison.
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::Error::Invalid(format!($($message)+)));
        }
    };
}
pub(crate) use ensure;

/// The position of `name` among `names`, or an error that shows what there is.
pub(crate) fn position_of<'a>(kind: &str, name: &str, names: impl Iterator<Item = &'a str> + Clone) -> Result<usize> {
    const SHOWN: usize = 30;
    names.clone().position(|known| known == name).ok_or_else(|| {
        let known: Vec<_> = names.clone().take(SHOWN).map(|known| format!("{known:?}")).collect();
        let known = if known.is_empty() { "none".into() } else { known.join(", ") };
        let more = if names.count() > SHOWN { ", ..." } else { "" };
        Error::UnknownName(format!("no {kind} is named {name:?}; the model has {known}{more}"))
    })
}
