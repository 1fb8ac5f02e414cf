//! The webhooks that need attention: those that are failing, lagging or paused, or that have dead letters.

use std::fmt::Write;

use chrono::{TimeDelta, Utc};
use sqlx::PgConnection;

use super::duration::format_duration;
use crate::access::AccessCache;
use crate::log::{Heads, History};
use crate::webhook::{self, Webhook};

/// A webhook further behind than this is listed.
const LAGGING: TimeDelta = TimeDelta::seconds(5);

pub async fn describe(
    report: &mut String,
    db: &mut PgConnection,
    history: &History,
    heads: &Heads,
) -> anyhow::Result<()> {
    let access = AccessCache::default();
    access.load_all(db, heads.server, heads.journal).await?;
    let webhooks = webhook::all(db).await?;
    let dead_letters = webhook::count_dead_letters(db).await?;

    let mut lagging = Vec::new();
    let mut paused = Vec::new();
    let mut failing = Vec::new();
    let mut with_dead_letters = Vec::new();
    for webhook in &webhooks {
        let name = name(webhook, &access);
        if let Some(count) = dead_letters.get(&webhook.id) {
            with_dead_letters.push(format!("{name} has {count}"));
        }
        if !webhook.is_active() {
            let reason = webhook.paused_reason.as_deref().unwrap_or("by its client.");
            paused.push(format!("{name} is paused: {reason}"));
            continue;
        }
        if let Some(since) = webhook.failing_since {
            let duration = format_duration((Utc::now() - since).as_seconds_f64());
            let held = if webhook.held_until().is_some() { ", and is held" } else { "" };
            failing.push(format!("{name} has been failing for {duration}{held}"));
        }
        let lag = webhook::lag(history, &access, None, webhook).await?;
        if lag > LAGGING {
            lagging.push(format!("{name} is lagging by {} s", lag.num_seconds()));
        }
    }

    writeln!(
        report,
        "Webhooks:        {}, {} lagging, {} paused, {} failing",
        webhooks.len(),
        lagging.len(),
        paused.len(),
        failing.len()
    )?;
    for line in lagging.iter().chain(&paused).chain(&failing) {
        writeln!(report, "  {line}")?;
    }
    writeln!(report, "Dead letters:    {}", dead_letters.values().sum::<i64>())?;
    for line in with_dead_letters {
        writeln!(report, "  {line}")?;
    }
    Ok(())
}

/// The rest of the URL is left out, because it may hold a secret.
fn name(webhook: &Webhook, access: &AccessCache) -> String {
    let client = access.client(webhook.client_id).map(|client| client.name.clone());
    let url = url::Url::parse(&webhook.url).ok();
    let host = url.as_ref().and_then(|url| url.host_str()).unwrap_or("no URL");
    format!(
        "{} of {:?} (client {:?}, {host})",
        webhook.id,
        webhook.organization,
        client.unwrap_or_default()
    )
}
