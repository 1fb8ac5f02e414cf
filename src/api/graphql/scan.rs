//! What must be known of a document before the parser sees it. The parser recurses on lists and
//! objects without limit, where a stack overflow would end the process, and it rounds numbers.

use crate::error::{Error, Result};
use crate::event::json;

const MAX_BYTES: usize = 64 * 1024;
pub(super) const MAX_DEPTH: usize = 32;

pub(super) fn check(document: &str) -> Result<()> {
    if document.len() > MAX_BYTES {
        return Err(Error::too_large("query", "is larger than 64 KiB"));
    }
    let (bytes, mut at, mut depth) = (document.as_bytes(), 0, 0usize);
    while let Some(rest @ [first, ..]) = bytes.get(at..) {
        let run = |is_part: fn(&u8) -> bool| rest.iter().take_while(|byte| is_part(byte)).count();
        at += match first {
            b'"' if rest.starts_with(BLOCK_QUOTE) => block_string_length(rest)?,
            b'"' => json::end_of_string(rest, 1),
            b'#' => run(|byte| !matches!(byte, b'\r' | b'\n')),
            b'_' | b'a'..=b'z' | b'A'..=b'Z' => {
                run(|byte| byte.is_ascii_alphanumeric() || *byte == b'_')
            }
            b'-' | b'0'..=b'9' => {
                let number = json::leading_number(&document[at..]);
                // What is no number at all is left for the parser to report.
                if number.parse::<f64>().is_ok() && !json::survives_parsing(number) {
                    return Err(inexact("query", number));
                }
                number.len()
            }
            b'{' | b'[' | b'(' if depth == MAX_DEPTH => return Err(too_deep()),
            b'{' | b'[' | b'(' => {
                depth += 1;
                1
            }
            b'}' | b']' | b')' => {
                depth = depth.saturating_sub(1);
                1
            }
            _ => 1,
        };
    }
    Ok(())
}

const BLOCK_QUOTE: &[u8] = br#"""""#;

/// Refuses what the parser would misread: it keeps the backslash of an escaped quote, and takes a block
/// string that never ends for `""` and more code.
fn block_string_length(text: &[u8]) -> Result<usize> {
    let content = &text[BLOCK_QUOTE.len()..];
    match memchr::memmem::find(content, BLOCK_QUOTE) {
        Some(end) if !content[..end].ends_with(b"\\") => Ok(end + 2 * BLOCK_QUOTE.len()),
        Some(_) => {
            Err(Error::invalid("query", "has an escaped quote in a block string; use a variable"))
        }
        None => Err(Error::invalid("query", "has a block string that never ends")),
    }
}

pub(super) fn too_deep() -> Error {
    Error::too_large("query", "is nested more than 32 deep")
}

pub(super) fn inexact(field: &str, number: &str) -> Error {
    let advice = "send the JSON that holds it as a string, which is kept exactly";
    Error::invalid(field, format!("the number {number:.40} would be rounded; {advice}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn brackets_count_only_outside_strings_and_comments() {
        let deep = "[".repeat(40);
        for hidden in [format!(r#""\"{deep}""#), format!(r#"""" "{deep}""""#), format!("#{deep}\n")]
        {
            assert!(check(&format!("{{ a(b: {hidden}) }}")).is_ok(), "{hidden}");
        }
        for exposed in
            [format!(r#""\\"{deep}"#), format!(r#""""a\\ """{deep}"#), format!("#\"\r{deep}")]
        {
            assert!(check(&format!("{{ a(b: {exposed}) }}")).is_err(), "{exposed}");
        }
    }

    #[test]
    fn digits_in_names_are_not_numbers() {
        assert!(check("{ a123456789012345678901234567890(b: 1.10, c: -1e2) }").is_ok());
        assert!(check("{ a(b: 123456789012345678901234567890) }").is_err());
    }

    /// The parser runs on a stack that a few hundred levels would overflow.
    #[test]
    fn nothing_that_passes_can_overflow_the_parser() {
        let test = || {
            let deep = "[".repeat(5000);
            let pieces = [
                "\"", "\"\"", "\"\"\"", "\\", "\\\"", "\\\"\"\"", "#", "\n", "\r", "]", "[", " ",
                "é", "1",
            ];
            let mut rng = fastrand::Rng::with_seed(4);
            let mut passed = 0;
            for _ in 0..3000 {
                let mut noise =
                    || String::from_iter((0..rng.usize(..6)).map(|_| rng.choice(pieces).unwrap()));
                let document = format!("{{ a(b: [{}{deep}{}]) }}", noise(), noise());
                if check(&document).is_ok() {
                    passed += 1;
                    let _ = async_graphql::parser::parse_query(&document);
                }
            }
            assert!(passed > 100, "only {passed} documents reached the parser");
        };
        std::thread::Builder::new().stack_size(512 * 1024).spawn(test).unwrap().join().unwrap();
    }
}
