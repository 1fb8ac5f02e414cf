//! The commands that are clients of a running gateway. They use its public API and nothing else.
//!
//! Results go to standard output; progress, retries and reconnections go to standard error.

mod acknowledger;
mod backoff;
mod condition;
mod consumers;
mod failure;
mod feed;
mod gateway_client;
mod listen;
mod members;
mod publish;
mod socket;
mod tail;
mod terminal;
mod token;
mod types;
mod typescript;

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
    /// Add, remove or list the members of a group
    Members(members::Args),
    /// List or delete this caller's named consumers
    Consumers(consumers::Args),
    /// Print the TypeScript type of the envelopes in the catalogue
    Types(types::Args),
}

impl Command {
    pub async fn run(self) -> anyhow::Result<()> {
        match self {
            Self::Token(args) => token::run(args).await,
            Self::Publish(args) => publish::run(*args).await,
            Self::Tail(args) => tail::run(args).await,
            Self::Listen(args) => listen::run(args).await,
            Self::Members(args) => members::run(args).await,
            Self::Consumers(args) => consumers::run(args).await,
            Self::Types(args) => types::run(args).await,
        }
    }
}
