//! Reads and writes a WebSocket's frames. tungstenite reads and unmasks frames, and answers control frames.
//! Data frames are built here and written straight to the socket, many in one system call.
//!
//! A socket has an output buffer of its own only while the kernel's send buffer is full.

use std::io::{self, ErrorKind};
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use futures::{SinkExt, StreamExt};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, ReadBuf};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::protocol::frame::FrameHeader;
use tokio_tungstenite::tungstenite::protocol::frame::coding::{Control, Data, OpCode};
use tokio_tungstenite::tungstenite::protocol::{Role, WebSocketConfig};
use tokio_tungstenite::tungstenite::{Error, Message, Utf8Bytes, error::ProtocolError};

use super::message::Close;

const MAX_MESSAGE_BYTES: usize = 256 * 1024;
/// This is small because tungstenite keeps the buffer allocated, even for an idle socket.
const READ_BUFFER_BYTES: usize = 256;
/// RFC 6455 allows a control frame 125 bytes, of which the code takes two.
const MAX_REASON_BYTES: usize = 123;
const CLOSE_TIMEOUT: Duration = Duration::from_secs(2);

/// How a socket ends: with this close frame from us, or with none if the client ended it.
pub type End = Option<Close>;

pub struct Frames(WebSocketStream<Socket>);

struct Socket {
    tcp: TcpStream,
    /// The bytes that are queued for sending, in order. They may start in the middle of a frame.
    /// tungstenite's own frames are queued here too.
    unsent: Vec<u8>,
    /// How many bytes at the start of `unsent` have already been written.
    sent: usize,
    /// The last read found nothing, so tungstenite holds no whole message.
    has_read_all: bool,
}

/// Appends the header of a text frame of `length` bytes.
#[inline]
pub fn put_text_header(out: &mut Vec<u8>, length: usize) {
    put_header(out, OpCode::Data(Data::Text), length);
}

#[inline]
fn put_header(out: &mut Vec<u8>, opcode: OpCode, length: usize) {
    FrameHeader { opcode, ..FrameHeader::default() }
        .format(length as u64, out)
        .expect("writes to a vector");
}

pub fn put_text(out: &mut Vec<u8>, text: &[u8]) {
    put_text_header(out, text.len());
    out.extend_from_slice(text);
}

impl Frames {
    pub async fn new(tcp: TcpStream, already_read: Vec<u8>) -> Self {
        let config = WebSocketConfig::default()
            .read_buffer_size(READ_BUFFER_BYTES)
            .write_buffer_size(0)
            .max_message_size(Some(MAX_MESSAGE_BYTES))
            .max_frame_size(Some(MAX_MESSAGE_BYTES));
        let socket = Socket { tcp, unsent: Vec::new(), sent: 0, has_read_all: false };
        Self(
            WebSocketStream::from_partially_read(socket, already_read, Role::Server, Some(config))
                .await,
        )
    }

    /// Reads the next message. `Ok(None)` means that it was a ping or a pong.
    pub fn poll_text(&mut self, cx: &mut Context) -> Poll<Result<Option<Utf8Bytes>, End>> {
        // Most wake-ups are for writing. Checking the TCP socket first avoids loading tungstenite's state
        // into the CPU cache when there is nothing to read.
        let socket = self.0.get_ref();
        if socket.has_read_all && socket.tcp.poll_read_ready(cx).is_pending() {
            return Poll::Pending;
        }
        let next = self.0.poll_next_unpin(cx);
        self.0.get_mut().has_read_all = next.is_pending();
        Poll::Ready(match ready!(next) {
            Some(Ok(Message::Text(text))) => Ok(Some(text)),
            Some(Ok(Message::Ping(_) | Message::Pong(_) | Message::Frame(_))) => Ok(None),
            Some(Ok(Message::Binary(_))) => {
                Err(Some(Close::bad_request("binary frames are not accepted")))
            }
            Some(Err(Error::Capacity(_))) => {
                Err(Some(Close::new(1009, "too_large: a message may have 256 KiB")))
            }
            Some(Err(Error::Utf8(_))) => Err(Some(Close::new(1007, "A text frame must be UTF-8"))),
            Some(Err(Error::Protocol(ProtocolError::ResetWithoutClosingHandshake))) => Err(None),
            Some(Err(Error::Protocol(cause))) => Err(Some(Close::new(1002, cause.to_string()))),
            Some(Ok(Message::Close(_)) | Err(_)) | None => Err(None),
        })
    }

    pub fn queue_text(&mut self, text: impl AsRef<[u8]>) {
        put_text(&mut self.0.get_mut().unsent, text.as_ref());
    }

    pub fn queue_ping(&mut self) {
        put_header(&mut self.0.get_mut().unsent, OpCode::Control(Control::Ping), 0);
    }

    pub fn unsent_bytes(&self) -> usize {
        self.0.get_ref().unsent.len()
    }

    /// Ready once all that was queued has gone to the kernel.
    pub fn poll_flush(&mut self, cx: &mut Context) -> Poll<Result<(), End>> {
        let Socket { tcp, unsent, sent, .. } = self.0.get_mut();
        while *sent < unsent.len() {
            *sent +=
                ready!(Pin::new(&mut *tcp).poll_write(cx, &unsent[*sent..])).map_err(|_| None)?;
        }
        *unsent = Vec::new();
        *sent = 0;
        Poll::Ready(Ok(()))
    }

    /// Writes whole frames, and queues what the kernel does not take. Call it only after `poll_flush` is
    /// ready, or the frames would overtake queued bytes.
    #[inline]
    pub fn write(&mut self, frames: &[u8]) -> Result<(), End> {
        let Socket { tcp, unsent, .. } = self.0.get_mut();
        let taken = match tcp.try_write(frames) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => 0,
            written => written.map_err(|_| None)?,
        };
        unsent.extend_from_slice(&frames[taken..]);
        Ok(())
    }

    pub async fn close(&mut self, end: End) {
        if let Some(Close { code, reason }) = &end {
            let reason = &reason[..reason.floor_char_boundary(MAX_REASON_BYTES)];
            let unsent = &mut self.0.get_mut().unsent;
            put_header(unsent, OpCode::Control(Control::Close), 2 + reason.len());
            unsent.extend(code.to_be_bytes().into_iter().chain(reason.bytes()));
        } else {
            // Lets tungstenite queue its answer to the client's close frame.
            let _ = self.0.flush().await;
        }
        let Socket { tcp, unsent, sent, .. } = self.0.get_mut();
        let finish = async {
            tcp.write_all(&unsent[*sent..]).await?;
            // Wait for the client to start answering our close frame.
            if end.is_some() {
                tcp.read_u8().await?;
            }
            // Closing with bytes unread would reset the connection, and could destroy the close frame.
            tcp.shutdown().await?;
            tokio::io::copy(tcp, &mut tokio::io::sink()).await
        };
        let _ = timeout(CLOSE_TIMEOUT, finish).await;
    }
}

impl AsyncRead for Socket {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.tcp).poll_read(cx, buffer)
    }
}

impl AsyncWrite for Socket {
    fn poll_write(
        mut self: Pin<&mut Self>,
        _: &mut Context,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.unsent.extend_from_slice(bytes);
        Poll::Ready(Ok(bytes.len()))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}
