//! A file or standard input, read a little ahead of what has been published.

use std::fs::File;
use std::io::{self, ErrorKind, IsTerminal, Read};
use std::os::fd::AsFd;
use std::path::Path;

use anyhow::{Context, ensure};
use tokio::sync::mpsc;

const CHUNK_BYTES: usize = 64 * 1024;
const CHUNKS_AHEAD: usize = 32;

pub struct Input {
    pub name: String,
    /// Known for a regular file, and not for a pipe.
    pub size: Option<u64>,
    chunks: mpsc::Receiver<io::Result<Vec<u8>>>,
}

impl Input {
    /// Opens the file at `path`, or standard input if `path` is `None` or `-`.
    pub fn open(path: Option<&Path>) -> anyhow::Result<Self> {
        ensure!(
            path.is_some() || !io::stdin().is_terminal(),
            "name an event, give --file, or pipe JSON in; see `feedgate publish --help`"
        );
        let (name, file) = match path.filter(|path| *path != "-") {
            Some(path) => (path.display().to_string(), File::open(path)),
            None => ("stdin".into(), io::stdin().as_fd().try_clone_to_owned().map(File::from)),
        };
        let file = file.with_context(|| format!("could not open {name}"))?;
        let metadata = file.metadata()?;

        // This uses a plain thread. At exit, tokio would wait for a blocking task that is reading an idle
        // pipe.
        let (sender, chunks) = mpsc::channel(CHUNKS_AHEAD);
        std::thread::spawn(move || read_chunks(file, &sender));
        Ok(Self { name, size: metadata.is_file().then_some(metadata.len()), chunks })
    }

    /// Nothing is lost when this is cancelled.
    pub async fn next_chunk(&mut self) -> anyhow::Result<Option<Vec<u8>>> {
        let chunk = self.chunks.recv().await.transpose();
        chunk.with_context(|| format!("could not read {}", self.name))
    }
}

fn read_chunks(mut file: File, sender: &mpsc::Sender<io::Result<Vec<u8>>>) {
    let mut buffer = vec![0; CHUNK_BYTES];
    loop {
        let chunk = match file.read(&mut buffer) {
            Ok(0) => return,
            Err(cause) if cause.kind() == ErrorKind::Interrupted => continue,
            read => read.map(|length| buffer[..length].to_vec()),
        };
        let failed = chunk.is_err();
        if sender.blocking_send(chunk).is_err() || failed {
            return;
        }
    }
}
