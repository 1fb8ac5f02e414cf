//! The commands that are clients of a running gateway. They use its public API and nothing else.
//!
//! Results go to standard output; progress, retries and reconnections go to standard error.

mod backoff;
mod failure;
mod feed;
mod gateway_client;
mod listen;
mod publish;
mod socket;
mod tail;
mod terminal;
mod token;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print an access token for this client, or for one of its users
    Token(token::Args),
    /// Publish one event, or many from JSON or JSON Lines
    Publish(Box<publish::Args>),
    /// Print events as they happen
    Tail(tail::Args),
    /// Forward events to a local receiver, signed as a webhook would sign them
    Listen(listen::Args),
}

impl Command {
    pub async fn run(self) -> anyhow::Result<()> {
        match self {
            Self::Token(args) => token::run(args).await,
            Self::Publish(args) => publish::run(*args).await,
            Self::Tail(args) => tail::run(args).await,
            Self::Listen(args) => listen::run(args).await,
        }
    }
}
