//! How the `event` module's values travel to and from Postgres.
//!
//! Only built-in types cross the connection, and queries cast our enums to and from `text`. The name
//! that Postgres reports for a type of our own depends on `search_path`, and its OID changes when the
//! database is restored.

use sqlx::encode::IsNull;
use sqlx::error::BoxDynError;
use sqlx::postgres::{PgArgumentBuffer, PgHasArrayType, PgTypeInfo, PgValueRef};
use sqlx::{Decode, Encode, Postgres, Type};
use uuid::Uuid;

use super::{Conditions, EventId, name};

impl Type<Postgres> for EventId {
    fn type_info() -> PgTypeInfo {
        <Uuid as Type<Postgres>>::type_info()
    }
}

impl PgHasArrayType for EventId {
    fn array_type_info() -> PgTypeInfo {
        Uuid::array_type_info()
    }
}

impl Encode<'_, Postgres> for EventId {
    fn encode_by_ref(&self, buffer: &mut PgArgumentBuffer) -> Result<IsNull, BoxDynError> {
        Encode::<Postgres>::encode(Uuid::from(*self), buffer)
    }
}

impl Decode<'_, Postgres> for EventId {
    fn decode(value: PgValueRef<'_>) -> Result<Self, BoxDynError> {
        <Uuid as Decode<Postgres>>::decode(value).map(Self::from)
    }
}

impl Type<Postgres> for name::Set {
    fn type_info() -> PgTypeInfo {
        String::array_type_info()
    }
}

impl Decode<'_, Postgres> for name::Set {
    fn decode(value: PgValueRef<'_>) -> Result<Self, BoxDynError> {
        <Vec<String> as Decode<Postgres>>::decode(value).map(Self::from)
    }
}

impl Type<Postgres> for Conditions {
    fn type_info() -> PgTypeInfo {
        <String as Type<Postgres>>::type_info()
    }
}

impl Decode<'_, Postgres> for Conditions {
    fn decode(value: PgValueRef<'_>) -> Result<Self, BoxDynError> {
        Ok(Self::parse(<&str as Decode<Postgres>>::decode(value)?)?)
    }
}
