use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use chrono::Utc;
use compact_str::CompactString;
use foldhash::HashMap;
use parking_lot::RwLock;
use sqlx::PgConnection;
use uuid::Uuid;

use super::journal::{Changes, Kind};
use super::token::{Origin, refused};
use super::user::{self, Revocation};
use super::{Client, Grant, Issuer, Organization, Token, client, organization};
use crate::error::{Error, Result};

/// This node's copy of the access tables, so that no request or event waits on them.
#[derive(Default)]
pub struct Directory {
    tables: RwLock<Tables>,
    position: AtomicI64,
}

#[derive(Default)]
struct Tables {
    organizations: HashMap<CompactString, Arc<Organization>>,
    clients: HashMap<Uuid, Arc<Client>>,
    revocations: HashMap<(CompactString, CompactString), Revocation>,
}

impl Directory {
    /// The journal position that this copy reflects.
    #[inline]
    pub fn position(&self) -> i64 {
        self.position.load(Ordering::Acquire)
    }

    /// Reads again whatever `changes` name, which brings the copy to `position`.
    pub async fn apply(
        &self,
        db: &mut PgConnection,
        changes: &Changes,
        position: i64,
    ) -> Result<()> {
        let names = |kind| -> Option<(Vec<&str>, Vec<&str>)> {
            Some(
                changes
                    .of(kind)?
                    .iter()
                    .map(|change| (&*change.organization, &*change.key))
                    .unzip(),
            )
        };
        let (client_ids, users) = (changes.ids(Kind::Client), names(Kind::Revocation));
        let clients = client::load(db, client_ids.as_deref()).await?;
        let revocations = user::load_revocations(db, users.as_ref()).await?;
        let organizations = names(Kind::Organization).map(|(ids, _)| ids);
        let organizations = organization::load(db, organizations.as_deref()).await?;

        let mut tables = self.tables.write();
        if let Changes::Unknown = changes {
            *tables = Tables::default();
        }
        for id in client_ids.iter().flatten() {
            tables.clients.remove(id);
        }
        for (organization, user) in users.iter().flat_map(|(left, right)| left.iter().zip(right)) {
            tables.revocations.remove(&((*organization).into(), (*user).into()));
        }
        tables.organizations.extend(organizations.into_iter().map(|it| (it.id.clone(), it.into())));
        tables.clients.extend(clients.into_iter().map(|client| (client.id, client.into())));
        tables.revocations.extend(revocations);
        self.position.store(position, Ordering::Release);
        Ok(())
    }

    pub fn organization(&self, id: &str) -> Option<Arc<Organization>> {
        self.tables.read().organizations.get(id).cloned()
    }

    pub fn client(&self, id: Uuid) -> Option<Arc<Client>> {
        self.tables.read().clients.get(&id).cloned()
    }

    /// All that a client holds, which is what its webhooks act with.
    pub fn client_grant(&self, id: Uuid) -> Result<Grant> {
        self.tables.read().client_grant(id)
    }

    /// All that a client would hold if it were not suspended. For measuring, never for sending.
    pub fn client_rights(&self, id: Uuid) -> Option<Grant> {
        self.tables.read().client_rights(id).ok()
    }

    /// What `token` comes to now, if it has not expired and nothing has ended it.
    pub fn grant(&self, token: &Token) -> Result<Grant> {
        if Utc::now() >= token.expires_at {
            return Err(refused("has expired"));
        }
        let tables = self.tables.read();
        let mut grant = match &token.origin {
            Origin::Client { id, scopes, .. } => {
                let mut grant = tables.client_grant(*id)?;
                if let Some(scopes) = scopes {
                    grant.scopes = scopes.intersect(&grant.scopes);
                }
                grant
            }
            Origin::Issuer { organization, issuer, .. } => {
                let organization = tables.organization(organization)?;
                let current = organization.issuer.as_ref().filter(|it| it.is_same_provider(issuer));
                let scopes =
                    current.ok_or_else(|| refused("is from a former issuer"))?.scopes.clone();
                Grant { organization, client: None, user: None, scopes }
            }
        };
        if let Some(user) = &token.user {
            let revocation =
                tables.revocations.get(&(grant.organization.id.clone(), user.id.clone()));
            if revocation.is_some_and(|revocation| revocation.covers(&token.origin)) {
                return Err(refused("has been revoked"));
            }
            grant.user = Some(user.clone());
        }
        Ok(grant)
    }

    pub(super) fn find_issuer(
        &self,
        iss: &str,
        audiences: &[String],
    ) -> Result<(CompactString, Arc<Issuer>)> {
        let tables = self.tables.read();
        let mut matches = tables.organizations.values().filter_map(|organization| {
            let issuer = organization.issuer.as_ref()?;
            let fits = issuer.issuer == iss && audiences.contains(&issuer.audience);
            fits.then(|| (organization.id.clone(), issuer.clone()))
        });
        match (matches.next(), matches.next()) {
            (Some(found), None) => Ok(found),
            (None, _) => Err(refused("has an issuer or audience that no organization accepts")),
            (Some(_), Some(_)) => Err(refused("names the audiences of several organizations")),
        }
    }
}

impl Tables {
    fn organization(&self, id: &str) -> Result<Arc<Organization>> {
        self.organizations.get(id).cloned().ok_or_else(|| refused("has no organization"))
    }

    fn client_grant(&self, id: Uuid) -> Result<Grant> {
        let grant = self.client_rights(id)?;
        if grant.backend()?.suspended { Err(Error::Suspended) } else { Ok(grant) }
    }

    fn client_rights(&self, id: Uuid) -> Result<Grant> {
        let client = self.clients.get(&id).ok_or_else(|| refused("belongs to a deleted client"))?;
        Ok(Grant {
            organization: self.organization(&client.organization)?,
            scopes: client.scopes.clone(),
            client: Some(client.clone()),
            user: None,
        })
    }
}
