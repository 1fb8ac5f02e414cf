//! The tenant.

use std::sync::Arc;

use compact_str::CompactString;
use foldhash::HashMap;
use sqlx::PgConnection;
use sqlx::types::Json;

use super::Issuer;
use super::catalogue::{self, BuiltIn, EventType};
use crate::db;
use crate::error::{Error, Result, sql_state};
use crate::event::{Feed, name};

pub struct Organization {
    pub id: CompactString,
    pub feed: Feed,
    pub types: HashMap<String, EventType>,
    pub issuer: Option<Arc<Issuer>>,
}

impl Organization {
    /// With an empty catalogue and no issuer.
    pub fn new(id: CompactString) -> Self {
        Self { feed: Feed::organization(&id), id, types: HashMap::default(), issuer: None }
    }
}

pub async fn create(db: &mut PgConnection, id: &str, catalogues: &[BuiltIn]) -> Result<()> {
    name::check("organization", id, name::id)?;
    let mut transaction = db::begin(db).await?;
    let statement = "insert into feedgate.organizations (id) values ($1) on conflict do nothing";
    if sqlx::query(statement).bind(id).execute(&mut *transaction).await?.rows_affected() == 0 {
        return Err(Error::Conflict(format!("The organization {id:?} already exists.")));
    }
    for built_in in catalogues {
        catalogue::store(&mut transaction, id, &built_in.types()).await?;
    }
    Ok(transaction.commit().await?)
}

pub async fn exists(db: &mut PgConnection, id: &str) -> Result<bool> {
    Ok(!load(db, Some(&[id])).await?.is_empty())
}

/// Reads an organization, and keeps others from changing its catalogue until the transaction ends.
pub(super) async fn lock(db: &mut PgConnection, id: &str) -> Result<Organization> {
    let lock = sqlx::query("select from feedgate.organizations where id = $1 for no key update");
    lock.bind(id).execute(&mut *db).await?;
    load(db, Some(&[id])).await?.pop().ok_or(Error::NotFound("organization"))
}

/// Sets the identity provider whose user tokens are accepted, or with `None` removes it.
pub async fn set_issuer(db: &mut PgConnection, id: &str, issuer: Option<&Issuer>) -> Result<()> {
    issuer.map(Issuer::validate).transpose()?;
    let mut transaction = db::begin(db).await?;
    let update = sqlx::query("update feedgate.organizations set issuer = $2 where id = $1");
    match update
        .bind(id)
        .bind(issuer.map(Json))
        .execute(&mut *transaction)
        .await
        .map_err(Error::from)
    {
        Ok(done) if done.rows_affected() == 0 => Err(Error::NotFound("organization")),
        Err(error) if error.has_sql_state(sql_state::UNIQUE_VIOLATION) => Err(Error::Conflict(
            "Another organization has this issuer and audience; give each its own audience.".into(),
        )),
        Err(error) => Err(error),
        Ok(_) => Ok(transaction.commit().await?),
    }
}

/// Those with the given ids, or else all.
pub(super) async fn load(
    db: &mut PgConnection,
    only: Option<&[&str]>,
) -> Result<Vec<Organization>> {
    if only.is_some_and(<[_]>::is_empty) {
        return Ok(Vec::new());
    }
    type Row = (String, Option<Json<Issuer>>, Json<Vec<EventType>>);
    let rows: Vec<Row> =
        sqlx::query_as(include_str!("sql/load_organizations.sql")).bind(only).fetch_all(db).await?;
    let organization = |(id, issuer, Json(types)): Row| Organization {
        types: types.into_iter().map(|entry| (entry.name.clone(), entry)).collect(),
        issuer: issuer.map(|Json(issuer)| Arc::new(issuer)),
        ..Organization::new(id.into())
    };
    Ok(rows.into_iter().map(organization).collect())
}
