//! `feedgate tail`: prints events as they are published.

use std::io::{self, BufWriter, ErrorKind, IsTerminal, Write};
use std::os::fd::AsFd;
use std::pin::pin;

use futures::future::{pending, poll_immediate};
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::io::Interest;
use tokio::net::unix::pipe;

use super::feed::{self, LiveFeed};
use super::gateway_client::{self, GatewayClient};
use super::socket::Received;
use super::terminal::{BAD, FAINT, STRONG, paint, printable};
use crate::event::Device;

#[derive(clap::Args)]
pub struct Args {
    /// Print envelopes as JSON Lines on a terminal too
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    events: feed::Args,
    #[command(flatten)]
    connection: gateway_client::Args,
}

/// Under `--consumer`, a burst is acknowledged after this many events, and at its end.
const ACKNOWLEDGE_AFTER: usize = 10_000;

type Printer = fn(&mut dyn Write, &Received) -> io::Result<()>;

pub async fn run(Args { json, events, connection }: Args) -> anyhow::Result<()> {
    let print: Printer = match (io::stdout().is_terminal(), json) {
        (true, false) => print_readable,
        (true, true) => |out, event| writeln!(out, "{}", printable(&event.envelope)),
        (false, _) => |out, event| writeln!(out, "{}", event.envelope),
    };
    let feed = LiveFeed::open(GatewayClient::new(connection)?, events).await?;
    eprintln!("Waiting for events after {}", feed.describe_cursor());

    let outcome = tokio::select! {
        outcome = copy(feed, print) => outcome,
        () = stdout_closed() => Ok(()),
    };
    outcome.or_else(|error| match error.downcast_ref().map(io::Error::kind) {
        Some(ErrorKind::BrokenPipe) => Ok(()),
        _ => Err(error),
    })
}

async fn copy(mut feed: LiveFeed, print: Printer) -> anyhow::Result<()> {
    let mut out = BufWriter::with_capacity(64 * 1024, io::stdout());
    let mut acknowledger = feed.acknowledger();
    loop {
        // Flush only when no event is ready. A burst then takes one write, and a single event is not
        // delayed.
        let mut next = pin!(feed.next());
        let ready = poll_immediate(&mut next).await;
        let is_in_burst = matches!(ready, Some(Ok(Some(_))));
        if !is_in_burst || acknowledger.waiting >= ACKNOWLEDGE_AFTER {
            out.flush()?;
            acknowledger.send().await?;
        }
        let outcome = match ready {
            Some(ready) => ready,
            None => next.await,
        };
        let Some(event) = outcome? else { return Ok(()) };
        print(&mut out, &event)?;
        acknowledger.note_handled(event);
    }
}

/// Resolves when the reader of standard output closes the pipe. So `feedgate tail | head -1` ends at once,
/// instead of at the next event.
async fn stdout_closed() {
    // The checked constructor would make standard output non-blocking, and we only watch it.
    let stdout = io::stdout().as_fd().try_clone_to_owned();
    match stdout.and_then(pipe::Sender::from_owned_fd_unchecked) {
        Ok(stdout) => drop(stdout.ready(Interest::ERROR).await),
        // Standard output is something that cannot be polled, such as a file, so it has no reader to close
        // it.
        Err(_) => pending().await,
    }
}

fn print_readable(out: &mut dyn Write, received: &Received) -> io::Result<()> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Envelope {
        timestamp: String,
        level: String,
        event: String,
        group_id: Option<String>,
        user_id: Option<String>,
        device: Option<Device>,
        error: Option<Box<RawValue>>,
        data: Box<RawValue>,
    }

    let Ok(envelope) = serde_json::from_str::<Envelope>(&received.envelope) else {
        return writeln!(out, "{}", printable(&received.envelope));
    };
    write!(out, "{}  {}", paint(FAINT, &envelope.timestamp), paint(STRONG, &envelope.event))?;
    for (label, value) in [
        ("level=", Some(envelope.level.as_str()).filter(|level| *level != "INFO")),
        ("group=", envelope.group_id.as_deref()),
        ("user=", envelope.user_id.as_deref()),
        ("device=", envelope.device.as_ref().map(|device| device.uid.as_str())),
    ] {
        if let Some(value) = value {
            write!(out, "  {}{}", paint(FAINT, label), printable(value))?;
        }
    }
    writeln!(out, "  {}", paint(FAINT, &received.id.to_string()))?;

    if let Some(error) = &envelope.error {
        writeln!(out, "    {} {}", paint(BAD, "error"), printable(error.get()))?;
    }
    match envelope.data.get() {
        "{}" => Ok(()),
        data => writeln!(out, "    {}", printable(data)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::event::EventId;

    #[test]
    fn the_readable_form_shows_event_text_without_obeying_it() {
        let envelope = serde_json::json!({
            "timestamp": "2026-04-24T10:38:36.822Z", "level": "\u{7}", "event": "alarm.sos",
            "userId": "ada\u{202e}", "error": "\u{9b}2J", "data": {"text": "\u{9d}é"},
        });
        let mut out = Vec::new();
        let received = Received { id: EventId::MIN, envelope: envelope.to_string(), receipt: None };
        print_readable(&mut out, &received).unwrap();

        let shown = String::from_utf8(out).unwrap();
        assert_eq!(shown.lines().count(), 3);
        for part in ["alarm.sos", r"\u0007", r"ada\u202e", r"\u009b2J", r#"{"text":"\u009dé"}"#] {
            assert!(shown.contains(part), "{part} in {shown}");
        }
    }
}
