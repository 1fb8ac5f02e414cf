//! Which feed a subscription or a replay reads.

use serde::{Deserialize, Serialize};

use crate::access::Grant;
use crate::event::{Feed, name};
use crate::infra::error::{Error, Result};

/// With neither id, it is all that the caller may see. Only replay takes both, for the events on both feeds.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Target {
    pub user_id: Option<String>,
    pub group_id: Option<String>,
}

impl Target {
    /// The feed of the token's own user, unless one is named.
    pub fn user(caller: &Grant, named: Option<String>) -> Result<Self> {
        let own = || caller.user.as_ref().map(|user| user.id.to_string());
        let user_id = named
            .or_else(own)
            .ok_or_else(|| Error::invalid("userId", "is required with a backend token"))?;
        name::check("userId", &user_id, name::id)?;
        Ok(Self { user_id: Some(user_id), group_id: None })
    }

    pub fn group(group_id: String) -> Result<Self> {
        name::check("groupId", &group_id, name::id)?;
        Ok(Self { user_id: None, group_id: Some(group_id) })
    }

    /// The feeds that it names. It fails if the caller may not read one of them.
    pub fn named_feeds(&self, caller: &Grant) -> Result<Vec<Feed>> {
        let user = self.user_id.as_ref().map(|user| caller.user_feed(user));
        let group = self.group_id.as_ref().map(|group| caller.group_feed(group));
        user.into_iter().chain(group).collect()
    }

    /// The feeds that have to be read to find its events.
    pub fn feeds_to_read(&self, caller: &Grant) -> Result<Vec<Feed>> {
        Ok(self.named_feeds(caller)?.first().map_or_else(|| caller.feeds(), |feed| vec![*feed]))
    }
}
