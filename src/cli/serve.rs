//! `feedgate serve`: runs a node until it is told to stop.

use tokio::signal::unix::{SignalKind, signal};

use crate::cli::settings::ServeArgs;
use crate::node::Node;

pub async fn run(args: ServeArgs) -> anyhow::Result<()> {
    let mut stop = std::pin::pin!(termination()?);
    let node = tokio::select! {
        node = Node::start(args.settings()?) => node?,
        () = &mut stop => return Ok(()),
    };
    super::output::print(format!("listening on http://{}", node.address))?;
    node.run_until(stop).await
}

/// Returns a future that resolves on SIGTERM or Ctrl-C. It also sees a signal that arrives before its first
/// poll.
pub fn termination() -> std::io::Result<impl Future<Output = ()>> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}
