//! Keeps the first bytes of each HTTP/1.1 response on a connection.
//!
//! Hand-written servers send responses that hyper refuses, such as one with no empty line after its headers. Their
//! status still says whether the event was taken, so it is read from these bytes.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use hyper_util::client::legacy::connect::{Connected, Connection};
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

/// Enough for a few informational responses before the final one.
const KEPT_BYTES: usize = 512;

/// What a connection has read since its last request began.
#[derive(Clone, Default)]
pub(super) struct ResponseStart(Arc<Mutex<Vec<u8>>>);

pub(super) struct StatusTap<T> {
    stream: T,
    start: ResponseStart,
}

impl ResponseStart {
    pub fn status(&self) -> Option<u16> {
        final_status(&String::from_utf8_lossy(&self.0.lock()))
    }
}

/// The status of the first response that is not informational.
fn final_status(text: &str) -> Option<u16> {
    let mut lines = text.lines();
    loop {
        let (version, rest) = lines.next()?.split_once([' ', '\t'])?;
        version.to_ascii_uppercase().strip_prefix("HTTP/")?;
        let digits = rest.trim_start().split(|c: char| !c.is_ascii_digit()).next()?;
        match digits.parse().ok()? {
            100..200 => lines.find(|line| line.is_empty())?,
            status @ 200..600 => return Some(status),
            _ => return None,
        };
    }
}

impl<T> StatusTap<T> {
    pub fn new(stream: T) -> Self {
        Self { stream, start: ResponseStart::default() }
    }

    fn note_write(&self, bytes: &[u8]) {
        if bytes.starts_with(b"POST ") {
            self.start.0.lock().clear();
        }
    }
}

impl<T: Connection> Connection for StatusTap<T> {
    fn connected(&self) -> Connected {
        self.stream.connected().extra(self.start.clone())
    }
}

impl<T: AsyncRead + Unpin> AsyncRead for StatusTap<T> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        let filled_before = buffer.filled().len();
        ready!(Pin::new(&mut self.stream).poll_read(cx, buffer))?;
        let read = &buffer.filled()[filled_before..];
        let mut kept = self.start.0.lock();
        let wanted = read.len().min(KEPT_BYTES - kept.len());
        kept.extend_from_slice(&read[..wanted]);
        Poll::Ready(Ok(()))
    }
}

impl<T: AsyncWrite + Unpin> AsyncWrite for StatusTap<T> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.note_write(bytes);
        Pin::new(&mut self.stream).poll_write(cx, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
        slices: &[IoSlice],
    ) -> Poll<io::Result<usize>> {
        for slice in slices {
            self.note_write(slice);
        }
        Pin::new(&mut self.stream).poll_write_vectored(cx, slices)
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_final_status_line_at_the_start_of_a_response_counts() {
        for (text, expected) in [
            ("HTTP/1.1 200 OK\r\n", Some(200)),
            ("http/1.1  204\tx\n", Some(204)),
            ("HTTP/2 200OK", Some(200)),
            ("HTTP/1.1 100 Continue\r\nA: b\r\n\r\nHTTP/1.1 503 No\r\n", Some(503)),
            ("HTTP/1.1 100 Continue\r\nHTTP/1.1 200 OK\r\n", None),
            ("HTTP/1.1 20", None),
            ("HTTP/1.1 2000 OK", None),
            ("SSH-2.0 200\r\nHTTP/1.1 200 OK\r\n", None),
            ("", None),
        ] {
            assert_eq!(final_status(text), expected, "{text:?}");
        }
    }
}
