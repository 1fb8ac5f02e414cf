//! `feedgate listen`: forwards live events to a local receiver as signed webhook requests.

use std::time::Instant;

use anyhow::ensure;
use bytes::Bytes;
use reqwest::Client;
use serde::Deserialize;
use serde_json::json;
use url::Url;
use uuid::Uuid;

use super::backoff::Backoff;
use super::feed::{self, LiveFeed};
use super::gateway_client::{self, GatewayClient, http_url};
use super::socket::Received;
use super::terminal::{BAD, FAINT, GOOD, STRONG, paint, root_cause};
use crate::cli::output::print;
use crate::event::{EventId, partner_envelope};
use crate::limits;
use crate::webhook::{Secret, Signer, send};

#[derive(clap::Args)]
pub struct Args {
    /// Where to POST each event, such as http://localhost:3000/webhooks
    #[arg(long, value_name = "URL", value_parser = http_url)]
    forward_to: Url,
    /// The signing secret, whsec_... [default: a new one, which is printed]
    #[arg(long, env = "FEEDGATE_WEBHOOK_SECRET", hide_env_values = true)]
    secret: Option<String>,
    /// Further attempts at an event that the receiver fails. One that is down is waited for
    #[arg(long, value_name = "N", default_value_t = 2)]
    retries: u32,
    #[command(flatten)]
    events: feed::Args,
    #[command(flatten)]
    connection: gateway_client::Args,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    // The secret is parsed here, because clap would print an invalid one in its error message.
    let secret = args.secret.as_deref().map_or_else(|| Ok(Secret::generate()), str::parse)?;
    let mut gateway = GatewayClient::new(args.connection)?;
    let receiver = Receiver {
        http: reqwest::Client::builder()
            .user_agent(send::AGENT)
            .no_proxy()
            .redirect(reqwest::redirect::Policy::none())
            .retry(reqwest::retry::never())
            .pool_max_idle_per_host(0)
            .timeout(limits::ATTEMPT_TIMEOUT)
            .build()?,
        url: args.forward_to,
        signer: Signer::new(&secret),
        partner: partner_id(&mut gateway).await?,
        retries: args.retries,
    };
    let mut feed = LiveFeed::open(gateway, args.events).await?;
    if args.secret.is_none() {
        print(format_args!("Signing secret: {}", paint(STRONG, secret.expose())))?;
    }

    let mut last_handled = feed.cursor();
    let mut acknowledger = feed.acknowledger();
    let mut abandoned = 0;
    let forwarding = async {
        eprintln!("Forwarding events after {} to {}", feed.describe_cursor(), receiver.url);
        while let Some(event) = feed.next().await? {
            let id = event.id;
            if !receiver.deliver(&event).await? {
                let since = last_handled.unwrap_or(id.just_before());
                eprintln!("Gave up on {id}. To send it again: --since {since} --count 1");
                abandoned += 1;
            }
            last_handled = Some(id);
            // A consumer stays before an event that was given up, so that its next run sends that again.
            if abandoned == 0 {
                acknowledger.note_handled(event);
                acknowledger.send().await?;
            }
        }
        anyhow::Ok(())
    };
    let outcome = tokio::select! {
        biased;
        interrupted = tokio::signal::ctrl_c() => interrupted.map_err(Into::into),
        outcome = forwarding => outcome,
    };
    if let Some(last_handled) = last_handled {
        eprintln!("Stopped. To go on from here: --since {last_handled}");
    }
    outcome?;
    ensure!(abandoned == 0, "the receiver did not accept {abandoned} of the events");
    Ok(())
}

/// The client's id, if its webhooks get the partner envelope.
async fn partner_id(gateway: &mut GatewayClient) -> anyhow::Result<Option<Uuid>> {
    #[derive(Deserialize)]
    struct Data {
        viewer: Viewer,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Viewer {
        client_id: Option<Uuid>,
        envelope: Option<String>,
    }

    let Data { viewer } = gateway.graphql("{ viewer { clientId envelope } }", json!({})).await?;
    Ok(viewer.client_id.filter(|_| viewer.envelope.as_deref() == Some("PARTNER")))
}

struct Receiver {
    http: Client,
    url: Url,
    signer: Signer,
    partner: Option<Uuid>,
    retries: u32,
}

impl Receiver {
    /// Tells whether the receiver accepted the event. While it is down, later events wait in the log.
    async fn deliver(&self, Received { id, envelope, .. }: &Received) -> anyhow::Result<bool> {
        #[derive(Deserialize)]
        struct Named {
            event: String,
        }

        let Named { event: name } = serde_json::from_str(envelope)?;
        let body = Bytes::from(match self.partner {
            Some(client_id) => partner_envelope(envelope, client_id),
            None => envelope.clone(),
        });
        let mut backoff = Backoff::default();
        let mut retries_left = self.retries;
        loop {
            match self.attempt(*id, &name, backoff.failures() + 1, body.clone()).await? {
                Outcome::Accepted => return Ok(true),
                Outcome::Failed if retries_left == 0 => return Ok(false),
                Outcome::Failed => retries_left -= 1,
                Outcome::Down => {}
            }
            tokio::time::sleep(backoff.next_wait()).await;
        }
    }

    async fn attempt(
        &self,
        id: EventId,
        name: &str,
        number: u32,
        body: Bytes,
    ) -> anyhow::Result<Outcome> {
        let headers = self.signer.headers(id, name, number, &body);
        let started = Instant::now();
        let answer = self.http.post(self.url.clone()).headers(headers).body(body).send().await;
        let (outcome, verdict) = match answer.map(|response| response.status()) {
            Ok(status) if status.is_success() => (Outcome::Accepted, status.to_string()),
            Ok(status) => (Outcome::Failed, status.to_string()),
            Err(error) if error.is_connect() => {
                (Outcome::Down, format!("{}; waiting for the receiver", root_cause(&error)))
            }
            Err(error) => (Outcome::Failed, root_cause(&error)),
        };

        let style = if outcome == Outcome::Accepted { GOOD } else { BAD };
        let details = format!("{id}  attempt {number}  {} ms", started.elapsed().as_millis());
        let name = paint(STRONG, name);
        let details = paint(FAINT, &details);
        print(format_args!("{name}  {details}  {}", paint(style, &verdict)))?;
        Ok(outcome)
    }
}

#[derive(PartialEq)]
enum Outcome {
    Accepted,
    Failed,
    /// No request was made.
    Down,
}
