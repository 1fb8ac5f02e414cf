//! Creating, changing and listing clients.

use sqlx::PgConnection;
use uuid::Uuid;

use super::client::{Client, EnvelopeFormat, select_clients};
use super::grant::Grant;
use super::organization;
use super::rate_limit::RateLimit;
use crate::event::name::{self, Set};
use crate::infra::db;
use crate::infra::error::{Error, Result};
use crate::limits;
use crate::scope::{self, Scopes};

/// Who is managing clients.
#[derive(Clone, Copy)]
pub enum Authority<'a> {
    /// Whoever can reach the database, through the command line.
    Operator,
    Caller(&'a Grant),
}

impl<'a> Authority<'a> {
    /// The organization that this authority is confined to.
    fn organization(self) -> Result<Option<&'a str>> {
        let Self::Caller(grant) = self else { return Ok(None) };
        grant.require(scope::MANAGE_CLIENTS)?;
        Ok(Some(&grant.organization.id))
    }

    pub(super) fn require_rights_of(self, client: &Client) -> Result<()> {
        let Self::Caller(grant) = self else { return Ok(()) };
        grant.require_all(&client.scopes)?;
        grant.require_groups(client.groups.as_ref())?;
        grant.require_devices(client.devices.as_ref())
    }
}

/// What to change. For `groups` and `devices`, `Some(None)` lifts the limit.
#[derive(Default)]
pub struct Patch {
    pub name: Option<String>,
    pub scopes: Option<Vec<String>>,
    pub groups: Option<Option<Vec<String>>>,
    pub devices: Option<Option<Vec<String>>>,
    pub suspended: Option<bool>,
    pub rate_limit: Option<RateLimit>,
}

impl Patch {
    fn apply(self, client: &mut Client) -> Result<()> {
        if let Some(name) = self.name {
            client.name = name;
        }
        name::check("name", &client.name, name::id)?;
        if let Some(scopes) = self.scopes {
            client.scopes = Scopes::parse(scopes)?;
        }
        let lists = [
            ("groups", self.groups, &mut client.groups),
            ("devices", self.devices, &mut client.devices),
        ];
        for (field, change, limit) in lists {
            let Some(names) = change else { continue };
            name::check_list(field, names.as_deref().unwrap_or_default(), name::id)?;
            *limit = names.map(Set::from);
        }
        client.suspended = self.suspended.unwrap_or(client.suspended);
        client.rate_limit = self.rate_limit.or(client.rate_limit.take());
        Ok(())
    }
}

/// Returns the client and its secret, which is never shown again.
pub async fn create(
    db: &mut PgConnection,
    authority: Authority<'_>,
    organization: &str,
    envelope: EnvelopeFormat,
    settings: Patch,
) -> Result<(Client, String)> {
    let mut client = Client {
        id: Uuid::now_v7(),
        organization: authority.organization()?.unwrap_or(organization).into(),
        name: String::new(),
        secret_hash: Vec::new(),
        scopes: Vec::new().into(),
        groups: None,
        devices: None,
        envelope,
        suspended: false,
        // A limit that the operator set also binds the clients that the limited one creates.
        rate_limit: match authority {
            Authority::Caller(grant) => {
                grant.backend()?.rate_limit.clone().filter(RateLimit::is_limited)
            }
            Authority::Operator => None,
        },
    };
    settings.apply(&mut client)?;
    authority.require_rights_of(&client)?;
    let secret = client.renew_secret();
    let mut transaction = db::begin(db).await?;
    organization::lock(&mut transaction, &client.organization).await?;
    save(&mut transaction, &client).await?;
    let usage = measure(&mut transaction, &client.organization).await?;
    limits::CLIENTS.check("clients", usage.clients)?;
    limits::CLIENT_BYTES.check("clients", usage.bytes)?;
    transaction.commit().await?;
    Ok((client, secret))
}

pub async fn update(
    db: &mut PgConnection,
    authority: Authority<'_>,
    id: Uuid,
    patch: Patch,
) -> Result<Client> {
    change(db, authority, id, |client| patch.apply(client)).await.map(|(client, ())| client)
}

/// The old secret stops working at once. Tokens that were issued with it stay valid until they expire.
pub async fn rotate_secret(
    db: &mut PgConnection,
    authority: Authority<'_>,
    id: Uuid,
) -> Result<(Client, String)> {
    change(db, authority, id, |client| Ok(client.renew_secret())).await
}

async fn change<T>(
    db: &mut PgConnection,
    authority: Authority<'_>,
    id: Uuid,
    edit: impl FnOnce(&mut Client) -> Result<T>,
) -> Result<(Client, T)> {
    let mut transaction = db::begin(db).await?;
    if let Some(organization) = authority.organization()? {
        organization::lock(&mut transaction, organization).await?;
    }
    let mut client = lock(&mut transaction, authority, id).await?;
    let bytes_before = client.stored_bytes();
    let outcome = edit(&mut client)?;
    authority.require_rights_of(&client)?;
    save(&mut transaction, &client).await?;
    // A change that adds nothing, such as a suspension, works even past the limit.
    if client.stored_bytes() > bytes_before {
        let usage = measure(&mut transaction, &client.organization).await?;
        limits::CLIENT_BYTES.check("clients", usage.bytes)?;
    }
    transaction.commit().await?;
    Ok((client, outcome))
}

/// Locks a client that `authority` may change, until the transaction ends.
pub async fn lock(db: &mut PgConnection, authority: Authority<'_>, id: Uuid) -> Result<Client> {
    let statement =
        select_clients!("where id = $1 and organization = coalesce($2, organization) for update");
    let found =
        sqlx::query_as(statement).bind(id).bind(authority.organization()?).fetch_optional(db);
    let client = found.await?.ok_or(Error::NotFound("client"))?;
    authority.require_rights_of(&client)?;
    Ok(client)
}

/// Deletes a [locked](lock) client whose webhooks are gone.
pub async fn delete(db: &mut PgConnection, client: &Client) -> Result<()> {
    sqlx::query("delete from feedgate.clients where id = $1").bind(client.id).execute(db).await?;
    Ok(())
}

pub async fn list(db: &mut PgConnection, authority: Authority<'_>) -> Result<Vec<Client>> {
    let statement =
        select_clients!("where $1::text is null or organization = $1 order by organization, id");
    Ok(sqlx::query_as(statement).bind(authority.organization()?).fetch_all(db).await?)
}

pub async fn ids_of_organization(db: &mut PgConnection, organization: &str) -> Result<Vec<Uuid>> {
    let select = sqlx::query_scalar("select id from feedgate.clients where organization = $1");
    Ok(select.bind(organization).fetch_all(db).await?)
}

struct Usage {
    clients: usize,
    bytes: usize,
}

async fn measure(db: &mut PgConnection, organization: &str) -> Result<Usage> {
    let query = sqlx::query_as(include_str!("sql/measure_clients.sql")).bind(organization);
    let (clients, bytes): (i64, i64) = query.fetch_one(db).await?;
    Ok(Usage { clients: clients as usize, bytes: bytes as usize })
}

async fn save(db: &mut PgConnection, client: &Client) -> Result<()> {
    sqlx::query(include_str!("sql/save_client.sql"))
        .bind(client.id)
        .bind(&client.organization)
        .bind(&client.name)
        .bind(&client.secret_hash)
        .bind(client.scopes.names())
        .bind(client.groups.as_deref())
        .bind(client.devices.as_deref())
        .bind(client.envelope)
        .bind(client.suspended)
        .bind(client.rate_limit.as_ref().map(RateLimit::to_string))
        .execute(db)
        .await?;
    Ok(())
}
