//! The two shapes in which an event is sent: version 1.0, which is stored, and the partner's.

use std::ops::Range;

use chrono::{DateTime, SecondsFormat, Utc};
use compact_str::CompactString;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use uuid::Uuid;

use super::Route;
use super::json::{self, Payload};

/// `feedgate.append` writes the same opening, with the id in place of the zeros.
const OPENING: &str = r#"{"version":"1.0","eventId":"00000000-0000-0000-0000-000000000000"#;
pub(super) const ID_RANGE: Range<usize> = OPENING.len() - 36..OPENING.len();

/// The device that an event is about.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(remote = "Self", deny_unknown_fields)]
pub struct Device {
    pub uid: CompactString,
    pub imei: Option<CompactString>,
}

json::deserialize_from_object_only!(Device, "a device as a JSON object");

impl Serialize for Device {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Self::serialize(self, serializer)
    }
}

/// The parts of an envelope that play no part in routing.
pub struct Fields<'a> {
    pub timestamp: DateTime<Utc>,
    pub level: &'a str,
    pub request_id: Option<&'a str>,
    pub batch_id: Option<&'a str>,
    pub error: Option<&'a Payload>,
    pub data: &'a Payload,
    pub device: Option<&'a Device>,
}

/// Returns the envelope, and where its `data` is in it.
pub(super) fn encode(route: &Route, fields: &Fields) -> (String, Range<usize>) {
    let mut out = Vec::with_capacity(320 + fields.data.as_str().len());
    out.extend_from_slice(OPENING.as_bytes());
    for (key, value) in [
        (
            r#"","timestamp":"#,
            Some(&*fields.timestamp.to_rfc3339_opts(SecondsFormat::Millis, true)),
        ),
        (r#","level":"#, Some(fields.level)),
        (r#","event":"#, Some(&route.name)),
        (r#","category":"#, Some(&route.category)),
        (r#","groupId":"#, route.group_id.as_deref()),
        (r#","userId":"#, route.user_id.as_deref()),
        (r#","requestId":"#, fields.request_id),
        (r#","batchId":"#, fields.batch_id),
    ] {
        out.extend_from_slice(key.as_bytes());
        match value {
            Some(text) => json::quote(&mut out, text),
            None => out.extend_from_slice(b"null"),
        }
    }
    let error = fields.error.map_or("null", Payload::as_str);
    for part in [r#","error":"#, error, r#","data":"#, fields.data.as_str()] {
        out.extend_from_slice(part.as_bytes());
    }
    let data = out.len() - fields.data.as_str().len()..out.len();
    if let Some(device) = fields.device {
        out.extend_from_slice(br#","device":"#);
        serde_json::to_writer(&mut out, device).expect("strings always serialize");
    }
    out.push(b'}');
    (String::from_utf8(out).expect("made of strings"), data)
}

/// Re-wraps a stored envelope for a partner, copying each value's bytes unchanged.
pub fn partner_envelope(envelope: &str, client_id: Uuid) -> String {
    #[derive(Default, Deserialize)]
    #[serde(rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
    struct Stored<'a> {
        event_id: Option<&'a RawValue>,
        event: Option<&'a RawValue>,
        timestamp: Option<&'a RawValue>,
        device: Option<&'a RawValue>,
        data: Option<&'a RawValue>,
    }

    // Only a row that the gateway did not write can fail to parse. Its fields become null, so that it does
    // not stall a webhook.
    let Stored { event_id, event, timestamp, device, data } =
        serde_json::from_str(envelope).unwrap_or_default();
    let [id, name, time, device, data] =
        [event_id, event, timestamp, device, data].map(|value| value.map_or("null", RawValue::get));
    format!(
        r#"{{"id":{id},"type":{name},"occurred_at":{time},"partner_integration_id":"{client_id}","device":{device},"data":{data}}}"#
    )
}
