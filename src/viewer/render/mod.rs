//! Text from a wire as HTML. It is formatted, and never becomes an element, a link or a request.

mod arguments;
mod markdown;

use maud::{Markup, html};
use serde_json::Value;

pub use self::arguments::arguments;
use super::terminal::without_colours;
use super::transcript::DiffLine;
use crate::report::grouped;

const MOST_SHOWN: usize = 100_000;

fn clipped(text: &str, render: impl FnOnce(&str) -> Markup) -> Markup {
    let (shown, rest) = text.split_at(text.floor_char_boundary(MOST_SHOWN));
    html! {
        (render(&without_colours(shown)))
        @if !rest.is_empty() { p.note { (grouped(rest.len() as u64)) " more bytes are left out here; " code { "kimi-otel show" } " has them." } }
    }
}

pub fn plain(text: &str) -> Markup {
    clipped(text, |text| html! { pre { (text) } })
}

pub fn markdown(text: &str) -> Markup {
    clipped(text, markdown::formatted)
}

pub fn diff(lines: &[DiffLine]) -> Markup {
    html! { pre.diff { @for line in lines { @match line {
        DiffLine::Removed(text) => del { "- " (without_colours(text)) },
        DiffLine::Added(text) => ins { "+ " (without_colours(text)) },
        DiffLine::Same(text) => span { "  " (without_colours(text)) },
    } } } }
}

pub fn json(value: &Value) -> Markup {
    let text = format!("{value:#}");
    if text.len() > MOST_SHOWN {
        return plain(&text);
    }
    html! { pre { (coloured(value, 0)) } }
}

/// Laid out as `serde_json` prints it.
fn coloured(value: &Value, depth: usize) -> Markup {
    let new_line = |depth| format!("\n{}", "  ".repeat(depth));
    let before = |index| {
        format!(
            "{}{}",
            if index > 0 { "," } else { "" },
            new_line(depth + 1)
        )
    };
    html! {
        @match value {
            Value::Object(fields) if !fields.is_empty() => {
                "{"
                @for (index, (key, field)) in fields.iter().enumerate() {
                    (before(index)) span.json-key { (Value::from(key.as_str())) } ": " (coloured(field, depth + 1))
                }
                (new_line(depth)) "}"
            }
            Value::Array(items) if !items.is_empty() => {
                "["
                @for (index, item) in items.iter().enumerate() { (before(index)) (coloured(item, depth + 1)) }
                (new_line(depth)) "]"
            }
            Value::Object(_) | Value::Array(_) => (value),
            Value::String(_) => span.json-string { (value) },
            Value::Null | Value::Bool(_) | Value::Number(_) => span.json-constant { (value) },
        }
    }
}

pub fn duration(millis: u64) -> String {
    match millis {
        ..1_000 => format!("{millis} ms"),
        1_000..60_000 => format!("{:.1} s", millis as f64 / 1e3),
        60_000..3_600_000 => format!("{} min {} s", millis / 60_000, millis / 1_000 % 60),
        _ => format!("{} h {} min", millis / 3_600_000, millis / 60_000 % 60),
    }
}

/// Such as `12.3k`.
pub fn abbreviated(count: f64) -> String {
    let scales = [(1e9, "B"), (1e6, "M"), (1e3, "k")];
    let (scale, suffix) = (scales.into_iter())
        .find(|(scale, _)| count >= *scale)
        .unwrap_or((1.0, ""));
    let scaled = count / scale;
    let precision = if scaled < 100.0 { 10.0 } else { 1.0 };
    format!("{}{suffix}", (scaled * precision).round() / precision)
}

/// Such as `1 call` or `2,000 calls`.
pub fn counted(count: impl TryInto<u64>, noun: &str) -> String {
    let count = count.try_into().unwrap_or(u64::MAX);
    let plural = if count == 1 { "" } else { "s" };
    format!("{} {noun}{plural}", grouped(count))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_markdown_would_hide_is_still_on_the_page() {
        assert!(
            markdown("[a]: b \"hidden\"")
                .into_string()
                .contains("hidden")
        );
    }

    #[test]
    fn colours_change_nothing_of_the_json() {
        let value = serde_json::json!({"<a>\"": [1, null, {"b": "<c>\n"}, []], "d": {}});
        let mut html = json(&value).into_string().replace("</span>", "");
        for kind in ["key", "string", "constant"] {
            let tag = format!("<span class=\"json-{kind}\">");
            assert!(html.contains(&tag));
            html = html.replace(&tag, "");
        }
        assert_eq!(html, plain(&format!("{value:#}")).into_string());
    }

    #[test]
    fn markup_links_and_images_stay_text() {
        let hostile = "<script>a</script>\n\nb <img src=x> ![c](http://a.test/c.png) [d](javascript:e) <http://a.test>\n```\"><f>\n```";
        for html in
            [markdown(hostile), plain(hostile), json(&hostile.into())].map(Markup::into_string)
        {
            assert!(
                ["<script", "<img", "<a ", "<f>"]
                    .iter()
                    .all(|tag| !html.contains(tag)),
                "{html}"
            );
            assert!(
                html.contains("&lt;script&gt;") && html.contains("a.test/c.png"),
                "{html}"
            );
        }
    }
}
