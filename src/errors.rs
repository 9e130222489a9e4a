//! `bail!` and `ensure!` for functions with an error type of their own. anyhow's macros of the same
//! names return its error as it is, while these convert it as `?` would.

macro_rules! bail {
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
