//! Organizations, which are the tenants.

use std::sync::Arc;

use compact_str::CompactString;
use sqlx::PgConnection;
use sqlx::types::Json;

use super::Issuer;
use crate::catalogue::{self, BuiltIn, Catalogue};
use crate::event::{Feed, name};
use crate::infra::db;
use crate::infra::error::{Error, Result, sql_state};

pub struct Organization {
    pub id: CompactString,
    pub feed: Feed,
    pub catalogue: Catalogue,
    pub issuer: Option<Arc<Issuer>>,
}

impl Organization {
    /// With an empty catalogue and no issuer.
    pub fn new(id: CompactString) -> Self {
        Self { feed: Feed::organization(&id), id, catalogue: Catalogue::default(), issuer: None }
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
    let statement = "select exists (select from feedgate.organizations where id = $1)";
    Ok(sqlx::query_scalar(statement).bind(id).fetch_one(db).await?)
}

/// Keeps others from changing the organization's catalogue until the transaction ends.
pub async fn lock(db: &mut PgConnection, id: &str) -> Result<()> {
    let lock = sqlx::query("select from feedgate.organizations where id = $1 for no key update");
    lock.bind(id).fetch_optional(db).await?.ok_or(Error::NotFound("organization"))?;
    Ok(())
}

/// Sets the identity provider whose user tokens are accepted, or with `None` removes it.
pub async fn set_issuer(db: &mut PgConnection, id: &str, issuer: Option<&Issuer>) -> Result<()> {
    if let Some(issuer) = issuer {
        issuer.validate()?;
    }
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

pub(super) async fn load_all(db: &mut PgConnection) -> Result<Vec<Organization>> {
    let select = sqlx::query_as("select id, issuer from feedgate.organizations");
    let rows: Vec<(String, Option<Json<Issuer>>)> = select.fetch_all(&mut *db).await?;
    let mut catalogues = Catalogue::load_all(db).await?;
    let organization = |(id, issuer): (String, Option<Json<Issuer>>)| Organization {
        catalogue: catalogues.remove(&id).unwrap_or_default(),
        issuer: issuer.map(|Json(issuer)| Arc::new(issuer)),
        ..Organization::new(id.into())
    };
    Ok(rows.into_iter().map(organization).collect())
}

/// Reads again an organization of which `known` is an earlier copy. `None` if it does not exist.
pub(super) async fn reload(
    db: &mut PgConnection,
    known: &Organization,
) -> Result<Option<Organization>> {
    let select = sqlx::query_scalar("select issuer from feedgate.organizations where id = $1");
    let found: Option<Option<Json<Issuer>>> =
        select.bind(known.id.as_str()).fetch_optional(&mut *db).await?;
    let Some(issuer) = found else { return Ok(None) };
    Ok(Some(Organization {
        catalogue: known.catalogue.reload(db, &known.id).await?,
        issuer: issuer.map(|Json(issuer)| Arc::new(issuer)),
        ..Organization::new(known.id.clone())
    }))
}
