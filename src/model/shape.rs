//! The shapes that a string from a wire must have to become a name or an id.
//!
//! A model or a provider can write anything into a field, so text gets in by proof: what does not
//! have its field's shape becomes `unknown`, or a hash if it is an id. Only models and aliases have
//! no shape, because the user configured them.

use super::{Fingerprint, Name};

const HASHED: &str = "hash-";

/// One of Kimi Code's own words: a reason, a mode, a scope, an error's code.
pub fn keyword(text: &str) -> Name {
    or_unknown(text, is_made_of(text, 64, b"_.-"))
}

/// Having this shape does not prove that there is such a tool.
pub fn tool_name(text: &str) -> Name {
    or_unknown(text, is_made_of(text, 128, b"_.:-"))
}

/// What a user has called a profile or a skill: a few words in any script, and no path.
pub fn title(text: &str) -> Name {
    let is_allowed = |c: char| c.is_alphanumeric() || " _.:+@-".contains(c);
    let is_short = text.chars().count() <= 100 && text.split(' ').count() <= 3;
    or_unknown(text, is_short && text.chars().all(is_allowed))
}

/// Equal ids stay equal, whether they are hashed or not.
pub fn id(text: &str) -> Name {
    if is_made_of(text, Name::MAX_CHARS, b"_.:=+|#@-") {
        Name::new(text)
    } else {
        hashed(&Name::new(text))
    }
}

pub fn hashed(id: &Name) -> Name {
    let hex = id.strip_prefix(HASHED).filter(|hex| hex.len() == 16);
    if hex.is_some_and(|hex| hex.bytes().all(|byte| byte.is_ascii_hexdigit())) {
        return id.clone();
    }
    Name::new(&format!("{HASHED}{:016x}", Fingerprint::of(&**id).0))
}

fn is_made_of(text: &str, most_bytes: usize, punctuation: &[u8]) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || punctuation.contains(&byte);
    text.len() <= most_bytes && text.bytes().all(is_allowed)
}

fn or_unknown(text: &str, has_shape: bool) -> Name {
    if has_shape {
        Name::new(text)
    } else {
        Name::unknown()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ordinary_names_and_ids_pass_unchanged() {
        for text in [
            "functions.Read:1",
            "toolu_01A9",
            "call_a1|fc_b2",
            "Qx4+9a==",
            "Bash_0",
        ] {
            assert_eq!(id(text), text);
        }
        for text in ["coder", "Code Review", "plugin:review-pr", "代码审查"] {
            assert_eq!(title(text), text);
        }
        assert_eq!(
            tool_name("mcp__my-server__search"),
            "mcp__my-server__search"
        );
        assert_eq!(keyword("provider.auth_error"), "provider.auth_error");
    }

    #[test]
    fn sentences_paths_and_calls_do_not() {
        for text in [
            "I will open the file",
            "/home/dev/a",
            r"C:\a",
            "Bash(command=x)",
        ] {
            assert_eq!(
                [keyword(text), tool_name(text), title(text)],
                ["unknown"; 3],
                "{text}"
            );
            assert!(
                id(text).starts_with(HASHED) && hashed(&id(text)) == id(text),
                "{text}"
            );
        }
    }
}
