//! The `where` argument, as a GraphQL type.

use async_graphql::{InputObject, MaybeUndefined};

use super::scalars::Json;
use crate::event::{ConditionInput, Conditions, Filter, FilterInput};
use crate::infra::error::Result;

/// A test on one value of the envelope. Give `path` and exactly one other field.
/// A missing value, or one of another JSON type, fails every test but `exists: false`. Numbers compare exactly.
#[derive(InputObject)]
pub struct Condition {
    /// Keys joined by dots, from the envelope's root: `data.documentId`, `level`, `requestId`.
    path: String,
    /// The value is this string, number, boolean or null.
    eq: MaybeUndefined<Json>,
    /// The value is one of these.
    #[graphql(name = "in")]
    one_of: Option<Vec<Json>>,
    /// The value is greater than this number or string.
    gt: Option<Json>,
    /// The value is this number or string, or greater.
    gte: Option<Json>,
    /// The value is less than this number or string.
    lt: Option<Json>,
    /// The value is this number or string, or less.
    lte: Option<Json>,
    /// Whether the key is there. A null counts as being there.
    exists: Option<bool>,
}

impl Condition {
    fn decode(self) -> Result<ConditionInput> {
        let texts = |values: Vec<Json>| {
            values
                .into_iter()
                .filter_map(|value| Json::into_text(Some(value)).transpose())
                .collect()
        };
        Ok(ConditionInput {
            path: self.path,
            eq: Json::into_text_keeping_null(self.eq)?,
            r#in: self.one_of.map(texts).transpose()?,
            gt: Json::into_text(self.gt)?,
            gte: Json::into_text(self.gte)?,
            lt: Json::into_text(self.lt)?,
            lte: Json::into_text(self.lte)?,
            exists: self.exists,
        })
    }

    pub fn decode_list(conditions: Option<Vec<Self>>) -> Result<Option<Vec<ConditionInput>>> {
        conditions.map(|list| list.into_iter().map(Self::decode).collect()).transpose()
    }
}

/// The filter that a subscription's or a replay's arguments come to.
pub fn filter(
    types: Option<Vec<String>>,
    categories: Option<Vec<String>>,
    devices: Option<Vec<String>>,
    conditions: Option<Vec<Condition>>,
) -> Result<Filter> {
    let conditions = Conditions::new(Condition::decode_list(conditions)?.unwrap_or_default())?;
    FilterInput { types, categories, devices, conditions }.validate()
}
