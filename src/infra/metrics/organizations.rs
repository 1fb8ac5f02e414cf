//! Metrics by organization. Every organization is counted, and a scrape shows only the busiest.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric};
use prometheus_client::metrics::MetricType;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::gauge::Gauge;

/// The most organizations that one metric shows.
const MAX_SHOWN: usize = 50;

#[derive(Debug, Default)]
pub struct OrganizationMetrics {
    pub events_published: Count,
    pub webhook_failures: Count,
    /// Open WebSockets and streams.
    pub sockets: Gauge,
}

/// A counter that knows how much it has risen since the last scrape.
#[derive(Debug, Default)]
pub struct Count {
    total: Counter,
    since_scrape: AtomicU64,
}

impl Count {
    pub fn add(&self, amount: u64) {
        self.total.inc_by(amount);
        self.since_scrape.fetch_add(amount, Ordering::Relaxed);
    }

    fn rank(&self) -> Rank {
        Rank { recent: self.since_scrape.swap(0, Ordering::Relaxed), total: self.total.get() }
    }
}

/// What an organization did lately counts first, so that a newly busy one is shown at once.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    recent: u64,
    total: u64,
}

/// An organization's metrics last for as long as something holds them, which the access cache does.
#[derive(Debug, Clone, Default)]
pub struct Organizations(Arc<Mutex<HashMap<String, Weak<OrganizationMetrics>>>>);

impl Organizations {
    pub fn get(&self, organization: &str) -> Arc<OrganizationMetrics> {
        let mut all = self.0.lock();
        all.get(organization).and_then(Weak::upgrade).unwrap_or_else(|| {
            let metrics = Arc::default();
            all.insert(organization.to_owned(), Arc::downgrade(&metrics));
            metrics
        })
    }

    fn encode_busiest(
        &self,
        encoder: &mut DescriptorEncoder,
        name: &str,
        help: &str,
        kind: MetricType,
        pick: impl Fn(&OrganizationMetrics) -> (Rank, &dyn EncodeMetric),
    ) -> fmt::Result {
        let mut ranked = Vec::new();
        self.0.lock().retain(|organization, metrics| {
            let Some(metrics) = metrics.upgrade() else { return false };
            let (rank, _) = pick(&metrics);
            if rank.total > 0 {
                ranked.push((rank, organization.clone(), metrics));
            }
            true
        });
        ranked.sort_by_key(|(rank, ..)| Reverse(*rank));

        let mut family = encoder.encode_descriptor(name, help, None, kind)?;
        for (_, organization, metrics) in ranked.iter().take(MAX_SHOWN) {
            pick(metrics)
                .1
                .encode(family.encode_family(&[("organization", organization.as_str())])?)?;
        }
        Ok(())
    }
}

impl Collector for Organizations {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        let encoder = &mut encoder;
        let name = "organization_events_published";
        self.encode_busiest(encoder, name, "Events appended.", MetricType::Counter, |it| {
            (it.events_published.rank(), &it.events_published.total)
        })?;
        let name = "organization_webhook_failures";
        self.encode_busiest(encoder, name, "Failed attempts.", MetricType::Counter, |it| {
            (it.webhook_failures.rank(), &it.webhook_failures.total)
        })?;
        let name = "organization_sockets";
        self.encode_busiest(encoder, name, "Open sockets and streams.", MetricType::Gauge, |it| {
            (Rank { recent: 0, total: it.sockets.get() as u64 }, &it.sockets)
        })
    }
}

#[cfg(test)]
mod tests {
    use prometheus_client::registry::Registry;

    use super::*;

    #[test]
    fn a_scrape_shows_only_the_busiest_and_among_them_one_that_has_just_begun() {
        let organizations = Organizations::default();
        let mut registry = Registry::default();
        registry.register_collector(Box::new(organizations.clone()));
        let scrape = || {
            let mut text = String::new();
            prometheus_client::encoding::text::encode(&mut text, &registry).unwrap();
            text
        };
        let old = Vec::from_iter((0..200).map(|n| organizations.get(&format!("old-{n}"))));
        for metrics in &old {
            metrics.events_published.add(1000);
        }
        scrape();

        let new = organizations.get(r#"say "hi""#);
        new.events_published.add(5);
        let text = scrape();
        assert_eq!(text.matches("{organization=").count(), MAX_SHOWN);
        assert!(text.contains(r#"_published_total{organization="say \"hi\""} 5"#), "{text}");
    }
}
