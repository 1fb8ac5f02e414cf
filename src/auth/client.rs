//! OAuth2 clients: an organization's backends and partners.

use aws_lc_rs::constant_time::verify_slices_are_equal;
use aws_lc_rs::digest::{SHA256, digest};
use sqlx::PgConnection;
use uuid::Uuid;

use super::{Grant, RateLimit, Scopes, scope};
use crate::error::{Error, Result, sql_state};
use crate::event::name::{self, Set};
use crate::{db, keys};

/// Selects [`Client`]s.
macro_rules! select_clients {
    ($rest:literal) => {
        concat!(include_str!("sql/select_clients.sql"), $rest)
    };
}

/// The shape of events on a client's webhooks and REST replay.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, serde::Serialize, sqlx::Type, clap::ValueEnum,
)]
#[serde(rename_all = "lowercase")]
#[sqlx(type_name = "text", rename_all = "lowercase")]
pub enum EnvelopeFormat {
    #[default]
    V1,
    Partner,
}

#[derive(Clone, sqlx::FromRow)]
pub struct Client {
    pub id: Uuid,
    pub organization: String,
    pub name: String,
    secret_hash: Vec<u8>,
    #[sqlx(try_from = "Vec<String>")]
    pub scopes: Scopes,
    pub groups: Option<Set>,
    pub devices: Option<Set>,
    pub envelope: EnvelopeFormat,
    pub suspended: bool,
    rate_limit: Option<RateLimit>,
}

impl Client {
    pub fn has_secret(&self, secret: &str) -> bool {
        verify_slices_are_equal(&hash(secret), &self.secret_hash).is_ok()
    }

    /// By default the organization's own backends, which publish or sign users in, have none.
    pub fn rate_limit(&self) -> &RateLimit {
        let is_trusted =
            self.scopes.holds(scope::PUBLISH) || self.scopes.holds(scope::ISSUE_TOKENS);
        let default = if is_trusted { RateLimit::none() } else { RateLimit::for_clients() };
        self.rate_limit.as_ref().unwrap_or(default)
    }

    /// Replaces the secret and returns it; only its hash is kept.
    fn renew_secret(&mut self) -> String {
        let secret = format!("fgs_{}", hex::encode(keys::random::<32>()));
        self.secret_hash = hash(&secret);
        secret
    }
}

/// Secrets are 256 random bits, so a slow hash would add nothing.
fn hash(secret: &str) -> Vec<u8> {
    digest(&SHA256, secret.as_bytes()).as_ref().to_vec()
}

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

    fn require_rights_of(self, client: &Client) -> Result<()> {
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
        let limits = [
            ("groups", self.groups, &mut client.groups),
            ("devices", self.devices, &mut client.devices),
        ];
        for (field, change, limit) in limits {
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
        // A limit that the operator set is not shed by making a new client.
        rate_limit: match authority {
            Authority::Caller(grant) => {
                grant.backend()?.rate_limit.clone().filter(RateLimit::limits)
            }
            Authority::Operator => None,
        },
    };
    settings.apply(&mut client)?;
    authority.require_rights_of(&client)?;
    let secret = client.renew_secret();
    let mut transaction = db::begin(db).await?;
    match save(&mut transaction, &client).await {
        Err(error) if error.has_sql_state(sql_state::FOREIGN_KEY_VIOLATION) => {
            return Err(Error::NotFound("organization"));
        }
        saved => saved?,
    }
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

/// The old secret gets no more tokens. Those that it already got last out their hour.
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
    let mut client = lock(&mut transaction, authority, id).await?;
    let outcome = edit(&mut client)?;
    authority.require_rights_of(&client)?;
    save(&mut transaction, &client).await?;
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

/// Those with the given ids, or else all.
pub(super) async fn load(db: &mut PgConnection, only: Option<&[Uuid]>) -> Result<Vec<Client>> {
    match only {
        None => list(db, Authority::Operator).await,
        Some([]) => Ok(Vec::new()),
        Some(ids) => {
            let query = sqlx::query_as(select_clients!("where id = any($1)"));
            Ok(query.bind(ids).fetch_all(db).await?)
        }
    }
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
