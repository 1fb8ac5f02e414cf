//! Cuts a stream of JSON into events, without changing a byte of any.
//!
//! The stream is any sequence of objects and arrays of objects, laid out in any way. That covers a
//! single document as well as JSON Lines, so there is no format to choose or to guess.

use serde_json::value::RawValue;

/// The largest request that the gateway takes, less the brackets around it.
const MAX_RECORD_BYTES: usize = (8 << 20) - 2;
const BOM: &[u8] = "\u{feff}".as_bytes();

pub struct Record<'a> {
    /// The line on which it begins, from 1.
    pub line: u64,
    pub json: &'a str,
}

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("line {line}: {cause}")]
pub struct MalformedRecord {
    line: u64,
    cause: String,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum State {
    #[default]
    TopLevel,
    ArrayStart,
    AfterElement,
    AfterComma,
}

/// Holds at most one unfinished record, plus the last chunk fed.
#[derive(Default)]
pub struct Records {
    buffer: Vec<u8>,
    /// How much of `buffer` has been dealt with.
    offset: usize,
    /// How many line breaks lie before `offset`, and how many bytes since the last of them.
    line_breaks: u64,
    column: usize,
    state: State,
    ended: bool,
}

impl Records {
    /// Takes the next bytes, which may begin and end anywhere. `None` is the end of the stream.
    pub fn feed(&mut self, chunk: Option<&[u8]>) {
        self.buffer.drain(..std::mem::take(&mut self.offset));
        self.buffer.extend_from_slice(chunk.unwrap_or_default());
        self.ended = chunk.is_none();
    }

    pub fn has_ended(&self) -> bool {
        self.ended
    }

    /// The next record, or `None` when those fed so far are used up.
    pub fn next(&mut self) -> Result<Option<Record<'_>>, MalformedRecord> {
        use State::{AfterComma, AfterElement, ArrayStart, TopLevel};
        loop {
            let rest = &self.buffer[self.offset..];
            let (length, state) = match (self.state, rest) {
                (TopLevel, []) => return Ok(None),
                (TopLevel, _) if rest.starts_with(BOM) => (BOM.len(), TopLevel),
                _ if !self.ended && BOM.starts_with(rest) && rest != BOM => return Ok(None),
                (_, []) => return Err(self.error_here("the input ends before the array is closed")),
                (state, [b' ' | b'\t' | b'\r' | b'\n', ..]) => (1, state),
                (TopLevel, [b'[', ..]) => (1, ArrayStart),
                (ArrayStart | AfterElement, [b']', ..]) => (1, TopLevel),
                (AfterElement, [b',', ..]) => (1, AfterComma),
                (AfterElement, _) => {
                    return Err(self.error_here("expected `,` or `]` after an event"));
                }
                (AfterComma, [b']', ..]) => {
                    return Err(self.error_here("trailing comma before `]`"));
                }
                (_, [b'{', ..]) => return self.object(),
                (_, [byte, ..]) if byte.is_ascii_graphic() => {
                    let found = char::from(*byte);
                    return Err(self.error_here(format!("expected a JSON object, found `{found}`")));
                }
                _ => return Err(self.error_here("expected a JSON object, in UTF-8")),
            };
            self.state = state;
            self.advance(length);
        }
    }

    fn object(&mut self) -> Result<Option<Record<'_>>, MalformedRecord> {
        let rest = &self.buffer[self.offset..];
        // A chunk may end inside a number, as in `1.` or `1e-`, which the parser would call malformed. So
        // those trailing bytes are held back until more input arrives.
        let undecided = rest.iter().rev().take(2).take_while(|byte| b"+-.eE".contains(byte));
        let rest = if self.ended { rest } else { &rest[..rest.len() - undecided.count()] };

        let mut parser = serde_json::Deserializer::from_slice(rest);
        let parsed: Result<&RawValue, _> = serde::Deserialize::deserialize(&mut parser);
        let length = match parsed {
            Ok(raw) if raw.get().len() <= MAX_RECORD_BYTES => raw.get().len(),
            Err(error) if !error.is_eof() => return Err(self.malformed(&error)),
            _ if rest.len() > MAX_RECORD_BYTES => {
                return Err(self.error_here("an event over 8 MiB"));
            }
            _ if self.ended => return Err(self.error_here("the input ends inside this event")),
            _ => return Ok(None),
        };

        let line = self.line_breaks + 1;
        let start = self.offset;
        self.advance(length);
        if self.state != State::TopLevel {
            self.state = State::AfterElement;
        }
        let json = str::from_utf8(&self.buffer[start..self.offset]).expect("the parser checked it");
        Ok(Some(Record { line, json }))
    }

    fn advance(&mut self, length: usize) {
        let passed = &self.buffer[self.offset..][..length];
        self.line_breaks += memchr::memchr_iter(b'\n', passed).count() as u64;
        self.column =
            memchr::memrchr(b'\n', passed).map_or(self.column + length, |at| length - at - 1);
        self.offset += length;
    }

    fn error_here(&self, cause: impl Into<String>) -> MalformedRecord {
        MalformedRecord { line: self.line_breaks + 1, cause: cause.into() }
    }

    /// Converts a parser error. The parser counts lines and columns from the start of the record, and the
    /// message counts them from the start of the stream.
    fn malformed(&self, error: &serde_json::Error) -> MalformedRecord {
        let cause = crate::event::json::error_cause(error);
        if cause == "invalid unicode code point" {
            return self.error_here("this event is not valid UTF-8");
        }
        let line = self.line_breaks + error.line() as u64;
        let column = error.column() + if error.line() == 1 { self.column } else { 0 };
        self.error_here(format!("invalid JSON: {cause} at line {line}, column {column}"))
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;

    type Outcome = (Vec<(u64, String)>, Option<String>);

    fn read<'a>(chunks: impl IntoIterator<Item = &'a [u8]>) -> Outcome {
        let mut records = Records::default();
        let mut found = Vec::new();
        for chunk in chunks.into_iter().map(Some).chain([None]) {
            records.feed(chunk);
            loop {
                match records.next() {
                    Ok(Some(record)) => found.push((record.line, record.json.to_owned())),
                    Ok(None) => break,
                    Err(error) => return (found, Some(error.to_string())),
                }
            }
        }
        (found, None)
    }

    fn pick(rng: &mut Rng, choices: &[&'static str]) -> &'static str {
        choices[rng.usize(..choices.len())]
    }

    fn space(rng: &mut Rng) -> &'static str {
        pick(rng, &["", "", " ", "\t", "\n", "\r\n", "\n\n  "])
    }

    fn random_object(rng: &mut Rng, depth: u32) -> String {
        let numbers = ["-0", "1.10", "-1.5e-7", "1E+400", "123456789012345678901234567890"];
        let others = ["true", "null", "[]", r#""}]\"\\""#, r#""é😀\u00e9\ud800""#, "\"\u{feff}\""];
        let member = |rng: &mut Rng| {
            let value = match rng.u32(..if depth == 0 { 2 } else { 4 }) {
                0 => pick(rng, &numbers).to_owned(),
                1 => pick(rng, &others).to_owned(),
                2 => format!("[{}]", random_object(rng, depth - 1)),
                _ => random_object(rng, depth - 1),
            };
            format!(r#"{}"k":{}{value}{}"#, space(rng), space(rng), space(rng))
        };
        let members: Vec<_> = (0..rng.u32(..4)).map(|_| member(rng)).collect();
        format!("{{{}}}", members.join(","))
    }

    /// A valid stream, and the records in it.
    fn random_stream(rng: &mut Rng) -> (String, Vec<(u64, String)>) {
        let mut text = String::new();
        let mut expected = Vec::new();
        for _ in 0..rng.u32(..5) {
            let (open, count, close) =
                if rng.bool() { ("[", rng.u32(..4), "]") } else { ("", 1, "") };
            text.extend([pick(rng, &["", "\u{feff}"]), space(rng), open]);
            for index in 0..count {
                text.extend([if index == 0 { "" } else { "," }, space(rng)]);
                let object = random_object(rng, 2);
                expected.push((text.matches('\n').count() as u64 + 1, object.clone()));
                text.extend([&object, space(rng)]);
            }
            text.push_str(close);
        }
        (text, expected)
    }

    #[test]
    fn any_layout_cut_anywhere_gives_the_same_bytes_and_lines() {
        let mut rng = Rng::with_seed(1);
        for _ in 0..1000 {
            let (text, expected) = random_stream(&mut rng);
            for size in [1, rng.usize(2..40), usize::MAX] {
                assert_eq!(read(text.as_bytes().chunks(size)), (expected.clone(), None), "{text}");
            }
        }
    }

    #[test]
    fn damaged_input_reads_the_same_however_it_is_cut_and_yields_only_valid_json() {
        let mut rng = Rng::with_seed(2);
        for _ in 0..2000 {
            let mut bytes = random_stream(&mut rng).0.into_bytes();
            let at = rng.usize(..=bytes.len());
            match rng.choice(b"{}[],\"\\\n-.e1\xff\xef\0").filter(|_| rng.bool()) {
                Some(byte) => bytes.insert(at, *byte),
                None => bytes.truncate(at),
            }
            let whole = read([&*bytes]);
            assert_eq!(read(bytes.chunks(rng.usize(1..9))), whole, "{}", bytes.escape_ascii());
            assert!(whole.0.into_iter().all(|(_, json)| RawValue::from_string(json).is_ok()));
        }
    }

    #[test]
    fn a_flaw_is_named_with_its_line() {
        let cases: [(&[u8], &str); 10] = [
            (b"{}\n\n {a:1}", "line 3: invalid JSON: key must be a string at line 3, column 3"),
            (b"{\"a\":1\n{}", "line 1: invalid JSON: expected `,` or `}` at line 2, column 1"),
            (b"{}\r\n{\"a\":", "line 2: the input ends inside this event"),
            (b"[{},\n{}", "line 2: the input ends before the array is closed"),
            (b"[{}\n{}]", "line 2: expected `,` or `]` after an event"),
            (b"[{},\n]", "line 2: trailing comma before `]`"),
            (b"{},\n{}", "line 1: expected a JSON object, found `,`"),
            (b"[[{}]]", "line 1: expected a JSON object, found `[`"),
            (b"\xff\xfe{\0}\0", "line 1: expected a JSON object, in UTF-8"),
            (b"{}\n{\"a\":\"caf\xe9\"}", "line 2: this event is not valid UTF-8"),
        ];
        for (input, expected) in cases {
            assert_eq!(read([input]).1.as_deref(), Some(expected));
        }
    }

    #[test]
    fn memory_is_bounded_by_the_largest_event() {
        let mut records = Records::default();
        for chunk in std::iter::once(&b"["[..]).chain(std::iter::repeat_n(&b"{\"a\":1},"[..], 1000))
        {
            records.feed(Some(chunk));
            while records.next().unwrap().is_some() {}
            assert!(records.buffer.len() <= chunk.len());
        }

        let filler = vec![b'x'; 3 << 20];
        let endless =
            std::iter::once(&b"\n{\"a\":\""[..]).chain(std::iter::repeat_n(&*filler, 100));
        assert_eq!(read(endless).1.unwrap(), "line 2: an event over 8 MiB");
    }
}
