//! Writing to standard output.

/// Prints a line. Unlike `println!`, it does not panic if the pipe is closed, as happens with `| head`.
pub fn print(line: impl std::fmt::Display) -> anyhow::Result<()> {
    use std::io::{ErrorKind, Write};
    match writeln!(std::io::stdout(), "{line}") {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}
