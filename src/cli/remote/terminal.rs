//! Styles text for the terminal, and escapes control characters in text that came from elsewhere.

use std::env;
use std::error::Error;
use std::fmt::{self, Display, Write};
use std::io::{self, IsTerminal};
use std::sync::LazyLock;

use clap::builder::styling::{AnsiColor, Style};

pub const STRONG: Style = Style::new().bold();
pub const FAINT: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();

static USE_STYLES: LazyLock<bool> = LazyLock::new(|| {
    io::stdout().is_terminal()
        && env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
        && env::var_os("TERM").is_none_or(|term| term != "dumb")
});

/// Escapes `text` with [`printable`], and applies `style` if standard output shows styles.
pub fn paint(style: Style, text: &str) -> impl Display {
    let style = if *USE_STYLES { style } else { Style::new() };
    fmt::from_fn(move |f| write!(f, "{style}{}{style:#}", printable(text)))
}

/// Writes control characters, and those that break or reorder lines, as JSON escapes such as `\u001b`.
/// Compact JSON therefore keeps its value.
pub fn printable(text: &str) -> impl Display {
    fmt::from_fn(move |f| {
        text.chars().try_for_each(|c| {
            let reorders = matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
            if c.is_control() || reorders {
                write!(f, "\\u{:04x}", u32::from(c))
            } else {
                f.write_char(c)
            }
        })
    })
}

/// The innermost cause, which is the one that says "connection refused".
pub fn root_cause(error: &dyn Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_would_steer_a_terminal_is_escaped() {
        let shown = printable("é😀 \u{1b}[2J\u{9b}\u{7f}\r\n\u{202e}\\").to_string();
        assert_eq!(shown, r"é😀 \u001b[2J\u009b\u007f\u000d\u000a\u202e\");
    }
}
