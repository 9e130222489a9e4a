//! Truth values in columns.

/// A truth value, which both databases keep as 0 or 1.
#[derive(sqlx::Type)]
#[sqlx(transparent, no_pg_array)]
pub struct Flag(i64);

impl From<Flag> for bool {
    fn from(flag: Flag) -> Self {
        flag.0 == 1
    }
}
