//! Looks up an endpoint's name, through the address guard.
//!
//! The HTTP client connects only to the addresses that this returns, so a DNS answer cannot change between
//! the check and the connection.

use std::io;
use std::net::{SocketAddr, ToSocketAddrs};
use std::task::{Context, Poll};
use std::vec::IntoIter;

use futures::future::BoxFuture;
use hyper_util::client::legacy::connect::dns::Name;
use tower::{BoxError, Service};

use crate::infra::budget::{Budget, Owner};
use crate::webhook::AddressGuard;

tokio::task_local! {
    /// Whose request this task is making. The HTTP client passes a resolver only the name.
    pub(super) static OWNER: Owner;
}

#[derive(Clone)]
pub(super) struct Resolver {
    guard: AddressGuard,
    lookups: Budget,
    look_up: fn(&str) -> io::Result<Vec<SocketAddr>>,
}

impl Resolver {
    pub fn new(guard: AddressGuard, lookups: Budget) -> Self {
        Self { guard, lookups, look_up: |name| Ok((name, 0).to_socket_addrs()?.collect()) }
    }
}

impl Service<Name> for Resolver {
    type Response = IntoIter<SocketAddr>;
    type Error = BoxError;
    type Future = BoxFuture<'static, Result<Self::Response, BoxError>>;

    fn poll_ready(&mut self, _: &mut Context) -> Poll<Result<(), BoxError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, name: Name) -> Self::Future {
        let Self { guard, lookups, look_up } = self.clone();
        let owner = OWNER.try_get().unwrap_or(Owner::NODE);
        Box::pin(async move {
            let turn = lookups.reserve(owner, 1).await?;
            // A lookup cannot be cancelled. So it keeps its turn until it ends, even if its request has gone.
            let lookup = tokio::task::spawn_blocking(move || {
                let _turn = turn;
                let answer = look_up(name.as_str())?;
                Ok(guard.allowed_addresses(name.as_str(), answer.into_iter())?.into_iter())
            });
            lookup.await?
        })
    }
}

#[cfg(test)]
mod tests {
    use std::sync::RwLock;

    use futures::future::join_all;
    use tokio::time::timeout;

    use super::*;
    use crate::infra::budget::{BRIEF_WAIT, OwnerKind};
    use crate::limits;

    /// The names under `hangs.example` are not answered while this is locked.
    static HANG: RwLock<()> = RwLock::new(());

    fn fake_look_up(name: &str) -> io::Result<Vec<SocketAddr>> {
        if name.ends_with("hangs.example") {
            drop(HANG.read());
        }
        Ok(vec!["9.9.9.9:0".parse().unwrap()])
    }

    #[test]
    fn lookups_that_hang_leave_threads_for_other_organizations_and_for_postgres() {
        let mut builder = tokio::runtime::Builder::new_current_thread();
        let runtime = builder.max_blocking_threads(10).enable_time().build().unwrap();
        let lookups = Budget::new("lookups", 8, limits::OUTGOING_SHARES);
        let resolver = Resolver {
            guard: AddressGuard::default(),
            lookups: lookups.clone(),
            look_up: fake_look_up,
        };
        let resolve = |organization, caller, name: &str| {
            let owner = Owner { organization, caller, kind: OwnerKind::Webhooks };
            OWNER.sync_scope(owner, || resolver.clone().call(name.parse().unwrap()))
        };

        let _hang = HANG.write().unwrap();
        runtime.block_on(async {
            let hanging = (0..100)
                .map(|client| timeout(2 * BRIEF_WAIT, resolve(1, client, "a.hangs.example")));
            let outcomes = join_all(hanging).await;
            let refused = outcomes.iter().filter(|outcome| matches!(outcome, Ok(Err(_))));
            assert_eq!((refused.count(), lookups.reserved()), (96, 4));

            assert_eq!(resolve(2, 0, "quick.example").await.unwrap().count(), 1);
            tokio::task::spawn_blocking(|| ()).await.unwrap();
        });
    }
}
