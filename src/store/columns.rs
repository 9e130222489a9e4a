//! How our own types are kept in columns, so that queries can bind them and rows derive `FromRow`.

use sqlx::{
    Any, Database, Decode, Encode, Type, any::AnyTypeInfo, encode::IsNull, error::BoxDynError,
};

use super::{Access, DeliveryState, FinalState, GrantKind, ListingKind, RecheckClass, RunState};
use crate::{
    domain::{
        Action, Address, Entry, Fold, JobState, Mentions, MessageBody, Person, Prefix, Preview,
        Receipts, Work,
    },
    time::{Hours, Schedule, Zone},
};

type Buffer = <Any as Database>::ArgumentBuffer;
type Cell<'r> = <Any as Database>::ValueRef<'r>;

macro_rules! text_columns {
    ($write:expr, $read:expr; $($kind:ty),*) => {$(
        impl Type<Any> for $kind {
            fn type_info() -> AnyTypeInfo {
                <String as Type<Any>>::type_info()
            }
        }

        impl Encode<'_, Any> for $kind {
            fn encode_by_ref(&self, buffer: &mut Buffer) -> Result<IsNull, BoxDynError> {
                <String as Encode<Any>>::encode($write(self)?, buffer)
            }
        }

        impl Decode<'_, Any> for $kind {
            fn decode(cell: Cell<'_>) -> Result<Self, BoxDynError> {
                Ok($read(&<String as Decode<Any>>::decode(cell)?)?)
            }
        }
    )*};
}

fn display(value: &impl ToString) -> Result<String, BoxDynError> {
    Ok(value.to_string())
}

text_columns!(display, str::parse::<Self>; Address, Hours, Person, Preview, Zone);
text_columns!(serde_json::to_string, serde_json::from_str::<Self>;
    Action, Entry, Fold, Mentions, MessageBody, Prefix, Receipts, Schedule, Work);
text_columns!(display, str::parse::<Self>;
    Access, DeliveryState, FinalState, GrantKind, JobState, ListingKind, RecheckClass, RunState);
