//! Just enough of Postgres's protocol to call `feedgate.publish` on a trusted connection.

use std::io::Write;

use anyhow::{Result, bail};

use crate::{args::Args, event::Template, probe::Probe};

const PROTOCOL_3_0: &[u8] = &[0, 3, 0, 0];

pub fn put_startup(out: &mut Vec<u8>, database: &str) {
    let settings = format!("user\0postgres\0database\0{database}\0\0");
    put_sized(out, &[PROTOCOL_3_0, settings.as_bytes()].concat());
}

/// Appends one query, and so one transaction, with a statement for each probe.
pub fn put_publish(out: &mut Vec<u8>, args: &Args, template: &Template, probes: &[Probe]) {
    let mut query = Vec::new();
    for &probe in probes {
        write!(
            query,
            "select feedgate.publish(organization => '{}', event => '{}', category => '{}', \
             group_id => '{}', data => '",
            args.organization,
            template.event,
            template.category,
            args.group_name(probe.seq % args.groups),
        )
        .expect("Vec write");
        template.put_data(&mut query, probe);
        query.extend_from_slice(b"');");
    }
    query.push(0);
    out.push(b'Q');
    put_sized(out, &query);
}

fn put_sized(out: &mut Vec<u8>, body: &[u8]) {
    out.extend_from_slice(&(body.len() as u32 + 4).to_be_bytes());
    out.extend_from_slice(body);
}

/// How many statements were committed, once the answer to a query has arrived in full.
pub fn committed(mut buf: &[u8]) -> Result<Option<usize>> {
    let mut statements = 0;
    while let Some(&[tag, a, b, c, d]) = buf.first_chunk()
        && let Some((message, rest)) =
            buf.split_at_checked(1 + u32::from_be_bytes([a, b, c, d]) as usize)
    {
        match tag {
            b'E' => bail!("Postgres refused: {}", String::from_utf8_lossy(&message[5..])),
            b'C' => statements += 1,
            // The first ReadyForQuery of a connection answers its startup message.
            b'Z' if statements > 0 => return Ok(Some(statements)),
            _ => {}
        }
        buf = rest;
    }
    Ok(None)
}
