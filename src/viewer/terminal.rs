//! Output that was meant for a terminal.

use std::borrow::Cow;

const ESCAPE: char = '\u{1b}';

/// Without the codes that colour text or move the cursor. Any other escape is made visible, since
/// it can carry text that the model was sent.
pub fn without_colours(text: &str) -> Cow<'_, str> {
    let Some((before, rest)) = text.split_once(ESCAPE) else {
        return text.into();
    };
    let mut plain = before.to_owned();
    for piece in rest.split(ESCAPE) {
        let after_code = piece.strip_prefix('[').and_then(|code| {
            code.trim_start_matches(|c: char| c.is_ascii_digit() || ";:?".contains(c))
                .strip_prefix(|c: char| c.is_ascii_alphabetic())
        });
        plain.extend(after_code.is_none().then_some('␛'));
        plain.push_str(after_code.unwrap_or(piece));
    }
    plain.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn colours_go_and_other_escapes_show() {
        assert_eq!(
            without_colours("\x1b[1;31mFAIL\x1b[0m a[31m\x1b[K"),
            "FAIL a[31m"
        );
        assert_eq!(without_colours("\x1b]0;title\x1b["), "␛]0;title␛[");
    }
}
