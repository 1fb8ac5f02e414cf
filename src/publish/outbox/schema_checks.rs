//! Checks the events from SQL against their schemas. A check can be slow, and the drainer serves every
//! organization. So the checks run in tasks of their own, within the organization's budgets.

use std::sync::Arc;
use std::time::{Duration, Instant};

use compact_str::CompactString;
use tokio::task::{JoinSet, block_in_place};
use uuid::Uuid;

use super::violations::Tally;
use crate::access::Organization;
use crate::catalogue::Catalogue;
use crate::event::Draft;
use crate::infra::budget::{Budget, OwnerKind, Reservation};
use crate::publish::schemas;
use crate::resources::Resources;

/// A task gives back its CPU turn after the first event that ends later than this.
const TURN_LENGTH: Duration = Duration::from_millis(5);

pub(super) struct SchemaChecks {
    resources: Arc<Resources>,
    running: JoinSet<Tally>,
}

/// Copies of one organization's events that have a schema.
pub(super) struct Unchecked {
    organization: Arc<Organization>,
    catalogue: Arc<Catalogue>,
    events: Vec<UncheckedEvent>,
}

struct UncheckedEvent {
    name: CompactString,
    data: String,
}

impl Unchecked {
    pub fn new(organization: Arc<Organization>) -> Self {
        let catalogue = organization.catalogue().clone();
        Self { organization, catalogue, events: Vec::new() }
    }

    pub fn organization(&self) -> &Organization {
        &self.organization
    }

    pub fn add(&mut self, draft: &Draft) {
        let name = &draft.route.name;
        if schemas::schema_of(&self.catalogue, name).is_some() {
            self.events.push(UncheckedEvent { name: name.clone(), data: draft.data().to_owned() });
        }
    }

    fn memory_bytes(&self) -> usize {
        let sizes = || self.events.iter().map(|event| size_of_val(event) + event.data.len());
        sizes().sum::<usize>() + sizes().max().unwrap_or(0) * schemas::MEMORY_PER_DATA_BYTE
    }

    async fn check(mut self, cpu: Budget, memory: Reservation) -> Tally {
        let mut tally = Tally::default();
        self.events.reverse();
        while !self.events.is_empty() {
            let _turn = cpu.wait_for(memory.owner(), 1).await;
            block_in_place(|| self.check_for_one_turn(&mut tally));
        }
        tally
    }

    fn check_for_one_turn(&mut self, tally: &mut Tally) {
        let began = Instant::now();
        while began.elapsed() < TURN_LENGTH
            && let Some(UncheckedEvent { name, data }) = self.events.pop()
        {
            let schema = schemas::schema_of(&self.catalogue, &name);
            if let Some(violation) = schema.and_then(|schema| schema.check(&data).err()) {
                tally.add(&self.organization.id, &name, violation);
            }
        }
    }
}

impl SchemaChecks {
    pub fn new(resources: Arc<Resources>) -> Self {
        Self { resources, running: JoinSet::new() }
    }

    pub fn start(&mut self, unchecked: Unchecked) {
        if unchecked.events.is_empty() {
            return;
        }
        let owner = unchecked.organization.owner(OwnerKind::Client, Uuid::nil());
        match self.resources.memory.try_reserve(owner, unchecked.memory_bytes()) {
            Some(memory) => {
                self.running.spawn(unchecked.check(self.resources.cpu.clone(), memory));
            }
            None => tracing::warn!(
                organization = unchecked.organization.id.as_str(),
                events = unchecked.events.len(),
                "had no memory to check events from SQL against their schemas"
            ),
        }
    }

    /// The violations that one finished task has found.
    pub fn take_finished(&mut self) -> Option<Tally> {
        Some(self.running.try_join_next()?.unwrap_or_default())
    }
}
