//! Text from a wire as HTML. It is formatted, and never becomes an element, a link or a request.

use std::sync::LazyLock;

use maud::{Markup, PreEscaped, html};
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use serde_json::Value;
use syntect::html::{ClassStyle, ClassedHTMLGenerator};
use syntect::parsing::SyntaxSet;
use syntect::util::LinesWithEndings;

use crate::report::grouped;

const MOST_SHOWN: usize = 100_000;
/// Highlighting is slow, and a longer text is not read by its colours.
const MOST_HIGHLIGHTED: usize = 8_000;

static SYNTAXES: LazyLock<SyntaxSet> = LazyLock::new(SyntaxSet::load_defaults_newlines);

fn clipped(text: &str, render: impl FnOnce(&str) -> Markup) -> Markup {
    let (shown, rest) = text.split_at(text.floor_char_boundary(MOST_SHOWN));
    html! {
        (render(shown))
        @if !rest.is_empty() { p.note { (grouped(rest.len() as u64)) " more bytes; " code { "kimi-otel show" } " prints them." } }
    }
}

pub fn plain(text: &str) -> Markup {
    clipped(text, |text| html! { pre { (text) } })
}

pub fn markdown(text: &str) -> Markup {
    clipped(text, |text| {
        let mut targets = Vec::new();
        let harmless =
            Parser::new_ext(text, Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TABLES).map(
                |event| {
                    match event {
                        Event::Html(tag) | Event::InlineHtml(tag) => Event::Text(tag),
                        Event::Start(Tag::HtmlBlock) => Event::Html("<pre>".into()),
                        Event::End(TagEnd::HtmlBlock) => Event::Html("</pre>".into()),
                        Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                            targets.push(dest_url);
                            Event::Text("[".into())
                        }
                        Event::End(TagEnd::Link | TagEnd::Image) => Event::Text(
                            format!("]({})", targets.pop().as_deref().unwrap_or_default()).into(),
                        ),
                        // Without alignments, which would need inline styles.
                        Event::Start(Tag::Table(_)) => Event::Start(Tag::Table(Vec::new())),
                        other => other,
                    }
                },
            );
        let mut out = String::new();
        pulldown_cmark::html::push_html(&mut out, harmless);
        // Markdown drops some text, such as a link's title, and that is where an injection would hide.
        let has_markup = out != format!("<p>{text}</p>\n");
        html! {
            div.markdown { (PreEscaped(out)) }
            @if has_markup { details.note { summary { "As written" } pre { (text) } } }
        }
    })
}

pub fn json(value: &Value) -> Markup {
    let text = format!("{value:#}");
    let highlighted = || {
        let syntax = SYNTAXES.find_syntax_by_extension("json")?;
        let mut generator = ClassedHTMLGenerator::new_with_class_style(
            syntax,
            &SYNTAXES,
            ClassStyle::SpacedPrefixed { prefix: "h-" },
        );
        LinesWithEndings::from(&text)
            .try_for_each(|line| generator.parse_html_for_line_which_includes_newline(line))
            .ok()?;
        Some(html! { pre { (PreEscaped(generator.finalize())) } })
    };
    (text.len() <= MOST_HIGHLIGHTED)
        .then(highlighted)
        .flatten()
        .unwrap_or_else(|| plain(&text))
}

pub fn duration(millis: u64) -> String {
    match millis {
        ..1_000 => format!("{millis} ms"),
        1_000..60_000 => format!("{:.1} s", millis as f64 / 1e3),
        60_000..3_600_000 => format!("{} min {} s", millis / 60_000, millis / 1_000 % 60),
        _ => format!("{} h {} min", millis / 3_600_000, millis / 60_000 % 60),
    }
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
