//! Errors that name a key, and `bail!` and `ensure!` for functions with an error type of their own.
//! anyhow's macros of those names return its error as it is, while these convert it as `?` would.

/// An error that one key of a request has caused. It reads like the error itself.
#[derive(Debug, thiserror::Error)]
#[error("{error:#}")]
struct KeyError {
    key: String,
    error: anyhow::Error,
}

/// The key that caused `error`, if one did.
pub fn key_of(error: &anyhow::Error) -> Option<&str> {
    error.downcast_ref::<KeyError>().map(|it| it.key.as_str())
}

/// An error keeps the first key that it is given.
pub fn with_key(key: &str, error: anyhow::Error) -> anyhow::Error {
    if error.is::<KeyError>() { error } else { KeyError { key: key.to_owned(), error }.into() }
}

pub trait AtKey {
    /// Puts a failure down to `key`.
    fn at_key(self, key: &str) -> Self;
}

/// Not for a result that may hold a failure of the store, which this would hide.
impl<T> AtKey for anyhow::Result<T> {
    fn at_key(self, key: &str) -> Self {
        self.map_err(|error| with_key(key, error))
    }
}

macro_rules! bail {
    (at $key:expr, $($message:tt)*) => {
        return Err($crate::errors::with_key($key, anyhow::anyhow!($($message)*)).into())
    };
    ($($message:tt)*) => {
        return Err(anyhow::anyhow!($($message)*).into())
    };
}

macro_rules! ensure {
    ($condition:expr, $($message:tt)*) => {{
        let holds: bool = $condition;
        if !holds {
            $crate::errors::bail!($($message)*);
        }
    }};
}

pub(crate) use bail;
pub(crate) use ensure;
