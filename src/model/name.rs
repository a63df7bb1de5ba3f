//! The only kind of text that is taken from a wire: short, and safe to print.

use std::borrow::Borrow;
use std::fmt;
use std::ops::Deref;

use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

/// A model, tool, agent or session name, or an id.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Name(SmolStr);

impl Name {
    pub const MAX_CHARS: usize = 200;

    pub fn new(text: &str) -> Self {
        if text.len() <= Self::MAX_CHARS && text.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
            return Self(text.into());
        }
        Self(printable(text).take(Self::MAX_CHARS).collect())
    }

    pub const fn fixed(text: &'static str) -> Self {
        Self(SmolStr::new_static(text))
    }

    pub const fn unknown() -> Self {
        Self::fixed("unknown")
    }

    pub fn is_unknown(&self) -> bool {
        *self == Self::unknown()
    }
}

/// `text` without the characters that could drive a terminal or reorder a line.
pub fn printable(text: &str) -> impl Iterator<Item = char> {
    text.chars().map(|c| match c {
        '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => char::REPLACEMENT_CHARACTER,
        c if c.is_control() => char::REPLACEMENT_CHARACTER,
        c => c,
    })
}

impl Deref for Name {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl Borrow<str> for Name {
    fn borrow(&self) -> &str {
        self
    }
}

impl PartialEq<&str> for Name {
    fn eq(&self, other: &&str) -> bool {
        self.0 == *other
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_are_replaced_and_length_is_bounded() {
        assert_eq!(
            Name::new("k3\x1b[2J\u{9b}\u{202e}模型"),
            "k3\u{fffd}[2J\u{fffd}\u{fffd}模型"
        );
        assert_eq!(
            Name::new(&"模".repeat(9_999)).chars().count(),
            Name::MAX_CHARS
        );
    }
}
