use tokio::signal::unix::{SignalKind, signal};

use crate::app::App;
use crate::config::ServeArgs;

pub async fn run(args: ServeArgs) -> anyhow::Result<()> {
    let mut stop = std::pin::pin!(termination()?);
    let app = tokio::select! {
        app = App::start(args.settings()?) => app?,
        () = &mut stop => return Ok(()),
    };
    super::print(format!("listening on http://{}", app.address))?;
    app.run_until(stop).await
}

/// Resolves on SIGTERM or Ctrl-C. Signals count from this call on, not from the first poll.
pub fn termination() -> std::io::Result<impl Future<Output = ()>> {
    let (mut terminate, mut interrupt) =
        (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}
