//! A non-blocking connection that publishes, one call at a time.

use std::io::{ErrorKind, Read, Write};
use std::net::SocketAddr;

use anyhow::{Context, Result, ensure};
use memchr::memmem;
use mio::{Interest, Registry, Token, net::TcpStream};
use uuid::Uuid;

use crate::args::{Args, WayIn};
use crate::http::{self, ACCEPT_JSON, Request};
use crate::{event::Template, probe::Probe, sql};

const MUTATION: &[u8] = br#"{"query":"mutation Publish($events: [EventInput!]!) { publishEvents(events: $events) { eventId } }","variables":{"events":"#;

#[derive(Clone, Copy)]
pub struct Call {
    pub events: usize,
    pub sent_us: u64,
}

pub struct Publisher<'a> {
    args: &'a Args,
    template: &'a Template,
    addr: SocketAddr,
    token: Token,
    stream: Option<TcpStream>,
    outgoing: Vec<u8>,
    incoming: Vec<u8>,
    awaiting: Option<Call>,
}

impl<'a> Publisher<'a> {
    pub fn new(args: &'a Args, template: &'a Template, index: usize, token: Token) -> Self {
        let addr = args.postgres.filter(|_| args.way_in == WayIn::Sql).unwrap_or(args.node(index));
        let (outgoing, incoming) = Default::default();
        Self { args, template, addr, token, stream: None, outgoing, incoming, awaiting: None }
    }

    pub fn is_idle(&self) -> bool {
        self.awaiting.is_none()
    }

    pub fn publish(&mut self, registry: &Registry, probes: &[Probe]) -> Result<()> {
        if self.stream.is_none() {
            let mut stream = TcpStream::connect(self.addr)?;
            stream.set_nodelay(true)?;
            registry.register(&mut stream, self.token, Interest::READABLE | Interest::WRITABLE)?;
            self.stream = Some(stream);
            if self.args.way_in == WayIn::Sql {
                sql::put_startup(&mut self.outgoing, &self.args.database);
            }
        }
        self.awaiting = Some(Call { events: self.put_call(probes), sent_us: probes[0].sent_us });
        self.flush()
    }

    /// Queues a call and returns how many events it holds.
    fn put_call(&mut self, probes: &[Probe]) -> usize {
        const REST: &str = "POST /api/v1/events/";
        let args = self.args;
        let (line, headers, before, after): (_, _, &[u8], &[u8]) = match args.way_in {
            WayIn::Graphql => ("POST /graphql", ACCEPT_JSON, MUTATION, b"}}"),
            WayIn::Rest => (REST, ACCEPT_JSON, b"", b""),
            WayIn::RestKeyed => {
                (REST, &format!("{ACCEPT_JSON}Idempotency-Key: {}\r\n", Uuid::new_v4()), b"", b"")
            }
            WayIn::Sql => {
                sql::put_publish(&mut self.outgoing, args, self.template, probes);
                return probes.len();
            }
        };
        let mut json = Vec::with_capacity(256 + probes.len() * args.envelope_bytes);
        json.extend_from_slice(before);
        let events = self.template.put_inputs(&mut json, args, probes);
        json.extend_from_slice(after);
        Request { line, host: self.addr, token: &args.token, headers, json: &json }
            .put(&mut self.outgoing);
        events
    }

    fn flush(&mut self) -> Result<()> {
        let Some(stream) = &mut self.stream else { return Ok(()) };
        while !self.outgoing.is_empty() {
            match stream.write(&self.outgoing) {
                Ok(n) => drop(self.outgoing.drain(..n)),
                Err(e) if e.kind() == ErrorKind::WouldBlock => break,
                Err(e) => return Err(e).context("publishing"),
            }
        }
        Ok(())
    }

    /// Serves the connection, and returns the outstanding call if it has now succeeded.
    pub fn on_ready(&mut self) -> Result<Option<Call>> {
        self.flush()?;
        let Some(stream) = &mut self.stream else { return Ok(None) };
        let closed = !matches!(
            stream.read_to_end(&mut self.incoming),
            Err(e) if e.kind() == ErrorKind::WouldBlock
        );
        let mut answered = None;
        if let Some(call) = self.awaiting
            && let Some(events) = self.acknowledged()?
        {
            let whole = events == call.events;
            ensure!(whole, "publish failed: {:.800}", String::from_utf8_lossy(&self.incoming));
            self.incoming.clear();
            answered = self.awaiting.take();
        }
        if closed {
            ensure!(self.is_idle(), "the server closed a publisher's connection mid-call");
            self.incoming.clear();
            self.stream = None;
        }
        Ok(answered)
    }

    /// How many events the answer acknowledges, once all of it has arrived.
    fn acknowledged(&self) -> Result<Option<usize>> {
        if self.args.way_in == WayIn::Sql {
            return sql::committed(&self.incoming);
        }
        let body = http::response_body(&self.incoming)?;
        Ok(body.map(|body| memmem::find_iter(&body, b"\"eventId\"").count()))
    }
}
