//! The binary. It sets up logging and the runtime, and runs one command.

mod allocator;

use std::io::{IsTerminal, stderr};
use std::process::ExitCode;

use clap::Parser;
use feedgate::cli::Cli;
use tracing_subscriber::EnvFilter;

fn main() -> ExitCode {
    // SAFETY: no other thread has been started yet.
    unsafe { feedgate::cli::unset_empty_variables() };
    allocator::use_one_malloc_arena();
    let cli = Cli::parse();
    // sqlx would log each connection that it replaces during an outage, which is reported once instead.
    let filter = EnvFilter::try_from_env("FEEDGATE_LOG")
        .unwrap_or_else(|_| "warn,feedgate=info,sqlx=off".into());
    let logs = tracing_subscriber::fmt().with_env_filter(filter).with_writer(stderr);
    if stderr().is_terminal() {
        logs.compact().init()
    } else {
        logs.json().flatten_event(true).init()
    }

    let runtime = tokio::runtime::Runtime::new().expect("the runtime starts");
    runtime.spawn(allocator::return_freed_memory());
    let outcome = runtime.block_on(cli.run());
    // A name look-up or a read of standard input may be blocked for good.
    runtime.shutdown_background();
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
