//! One subscriber's connection: moves bytes between its socket and its session.

use std::io::{ErrorKind, Read, Write};
use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Result, ensure};
use memchr::memmem;
use mio::{Interest, Registry, Token, event::Event, net::TcpStream};
use socket2::SockRef;

use crate::args::Args;
use crate::clock;
use crate::framing::Framing;
use crate::session::{Session, Shared};

enum Stage {
    Connecting(SocketAddr),
    AwaitingResponse,
    Open,
}

pub struct Subscriber {
    stream: TcpStream,
    token: Token,
    stage: Stage,
    /// The incomplete tail of the previous read.
    partial: Vec<u8>,
    framing: Framing,
    pub session: Session,
    pub stalled: bool,
}

impl Subscriber {
    pub fn connect(
        args: &Args,
        registry: &Registry,
        index: usize,
        session: Session,
    ) -> Result<Self> {
        let (addr, token) = (args.node(index), Token(index));
        let mut stream = TcpStream::connect(addr)?;
        stream.set_nodelay(true)?;
        // Closing with a reset avoids TIME_WAIT, which would use up the ephemeral ports.
        SockRef::from(&stream).set_linger(Some(Duration::ZERO))?;
        registry.register(&mut stream, token, Interest::WRITABLE)?;
        let (stage, framing) = (Stage::Connecting(addr), Framing::new(args.way_out));
        Ok(Self { stream, token, stage, partial: Vec::new(), framing, session, stalled: false })
    }

    /// Asks for a fresh readiness event, so that anything unread is reported again.
    pub fn rearm(&mut self, registry: &Registry) -> Result<()> {
        Ok(registry.reregister(&mut self.stream, self.token, Interest::READABLE)?)
    }

    pub fn on_ready(
        &mut self,
        event: &Event,
        registry: &Registry,
        buf: &mut [u8],
        shared: &mut Shared,
    ) -> Result<()> {
        if let Stage::Connecting(addr) = self.stage {
            self.rearm(registry)?;
            self.session.on_connected(addr, shared);
            self.stage = Stage::AwaitingResponse;
        } else if !self.stalled {
            self.read(buf, event.is_read_closed(), shared)?;
        }
        // These few bytes always fit the socket's buffer, so failing means a dead peer.
        if let Err(error) = self.stream.write_all(&std::mem::take(&mut self.session.outgoing)) {
            self.session.end(error.to_string())?;
        }
        Ok(())
    }

    /// Drains the socket. A short read means it is empty, which saves a system call, unless the
    /// peer has `hung_up` and an end-of-file is still to come.
    fn read(&mut self, buf: &mut [u8], hung_up: bool, shared: &mut Shared) -> Result<()> {
        while self.session.ended.is_none() {
            let carried = self.partial.len();
            ensure!(carried < buf.len(), "a frame is larger than the read buffer");
            let filled = match self.stream.read(&mut buf[carried..]) {
                Ok(0) => return self.session.end("TCP close".into()),
                Ok(n) => carried + n,
                Err(e) if e.kind() == ErrorKind::WouldBlock => break,
                Err(e) => return self.session.end(e.to_string()),
            };
            shared.tally.reads += 1;
            buf[..carried].copy_from_slice(&self.partial);
            let used = self.consume(&buf[..filled], shared)?;
            self.partial.clear();
            self.partial.extend_from_slice(&buf[used..filled]);
            if filled < buf.len() && !hung_up {
                break;
            }
        }
        Ok(())
    }

    fn consume(&mut self, bytes: &[u8], shared: &mut Shared) -> Result<usize> {
        let now_us = clock::now_us();
        let mut at = 0;
        if let Stage::AwaitingResponse = self.stage {
            let Some(head) = memmem::find(bytes, b"\r\n\r\n") else { return Ok(0) };
            self.session.on_response(bytes, shared)?;
            self.stage = Stage::Open;
            at = head + 4;
        }
        let session = &mut self.session;
        Ok(at + self.framing.cut(&bytes[at..], |item| session.on_incoming(item, now_us, shared))?)
    }
}
