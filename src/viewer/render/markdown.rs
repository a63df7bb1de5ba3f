//! Markdown that loses no character of a path, a name or a formula.
//!
//! Models write `__init__.py`, `2*3*4` and `C:\Users\.config` without escaping them. So blocks and
//! code are formatted, and asterisks around whole words; everything else inline is shown as written.

use std::ops::Range;

use maud::{Markup, PreEscaped, html};
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

pub fn formatted(text: &str) -> Markup {
    let mut filter = Filter {
        text,
        events: Vec::new(),
        shown_to: 0,
        is_in_code: false,
        skips_table: false,
    };
    for (event, range) in Parser::new_ext(text, Options::ENABLE_TABLES).into_offset_iter() {
        filter.push(event, range);
    }
    let mut out = String::new();
    pulldown_cmark::html::push_html(&mut out, filter.events.into_iter());
    // Markdown drops some text, such as a link's definition, and that is where an injection would hide.
    let has_markup = out.replace("<br />", "") != format!("<p>{}</p>\n", text.trim_end());
    html! {
        div.markdown { (PreEscaped(out)) }
        @if has_markup { details.note { summary { "As written" } pre { (text) } } }
    }
}

struct Filter<'t> {
    text: &'t str,
    events: Vec<Event<'t>>,
    /// The text before this has been shown as written, so the events within it are passed over.
    shown_to: usize,
    is_in_code: bool,
    /// The open table has been shown as written.
    skips_table: bool,
}

impl<'t> Filter<'t> {
    fn push(&mut self, event: Event<'t>, range: Range<usize>) {
        if self.skips_table {
            self.skips_table = event != Event::End(TagEnd::Table);
            return;
        }
        let is_inline = !matches!(event, Event::End(end) if !is_inline_end(end));
        if is_inline && range.start < self.shown_to && range.end <= self.shown_to {
            return;
        }
        let event = match event {
            Event::Text(text) | Event::Html(text) if self.is_in_code => Event::Text(text),
            Event::Start(Tag::Emphasis | Tag::Strong) if !self.is_around_words(&range) => {
                self.as_written(range)
            }
            Event::Text(_)
            | Event::Html(_)
            | Event::InlineHtml(_)
            | Event::Start(Tag::Link { .. } | Tag::Image { .. }) => self.as_written(range),
            Event::SoftBreak | Event::HardBreak => {
                if self.text[range].starts_with('\\') {
                    self.events.push(Event::Text("\\".into()));
                }
                Event::HardBreak
            }
            Event::Start(Tag::HtmlBlock) => self.in_code(true, Event::Html("<pre>".into())),
            Event::End(TagEnd::HtmlBlock) => self.in_code(false, Event::Html("</pre>".into())),
            Event::Start(Tag::CodeBlock(_)) => self.in_code(true, event),
            Event::End(TagEnd::CodeBlock) => self.in_code(false, event),
            // The parser drops the cells that the head has no column for.
            Event::Start(Tag::Table(columns))
                if self.text[range.clone()]
                    .lines()
                    .any(|row| cells(row) > columns.len()) =>
            {
                self.skips_table = true;
                Event::Html(html! { pre { (self.text[range]) } }.into_string().into())
            }
            // Without alignments, which would need inline styles.
            Event::Start(Tag::Table(_)) => Event::Start(Tag::Table(Vec::new())),
            other => other,
        };
        self.events.push(event);
    }

    fn in_code(&mut self, is_in_code: bool, event: Event<'t>) -> Event<'t> {
        self.is_in_code = is_in_code;
        event
    }

    /// With the backslash before it, which the parser leaves out.
    fn as_written(&mut self, range: Range<usize>) -> Event<'t> {
        let is_escaped = range.start > self.shown_to && self.text[..range.start].ends_with('\\');
        self.shown_to = range.end;
        Event::Text(self.text[range.start - usize::from(is_escaped)..range.end].into())
    }

    fn is_around_words(&self, range: &Range<usize>) -> bool {
        let (before, after) = (&self.text[..range.start], &self.text[range.end..]);
        let inner = self.text[range.clone()].strip_prefix('*').unwrap_or("_");
        let before = before.trim_end_matches(['*', '(', '"']);
        let after = after.trim_start_matches(['*', ')', '"', '.', ',', ':', ';', '!', '?']);
        let is_strong = inner.starts_with('*');
        // Chinese and Japanese have no spaces, but there too one asterisk between words is a product.
        let is_apart = |next: Option<char>| {
            next.is_none_or(|c| {
                c.is_whitespace()
                    || c == '|'
                    || !c.is_ascii() && (is_strong || !c.is_alphanumeric())
            })
        };
        let starts_a_word = |c: char| {
            !c.is_ascii_punctuation() || "`\"'([".contains(c) || is_strong && !"_./\\~".contains(c)
        };
        inner.trim_start_matches('*').starts_with(starts_a_word)
            && is_apart(before.chars().next_back())
            && is_apart(after.chars().next())
    }
}

fn cells(row: &str) -> usize {
    let row = row
        .trim_start_matches([' ', '>'])
        .trim_end()
        .replace("\\|", "");
    let row = row.strip_prefix('|').unwrap_or(&row);
    row.strip_suffix('|').unwrap_or(row).split('|').count()
}

fn is_inline_end(end: TagEnd) -> bool {
    matches!(
        end,
        TagEnd::Emphasis | TagEnd::Strong | TagEnd::Link | TagEnd::Image
    )
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// The formatted part alone.
    fn shown(text: &str) -> String {
        let page = formatted(text).into_string();
        let (markdown, _) = page.split_once("</div>").unwrap_or_default();
        markdown.replace("<div class=\"markdown\">", "")
    }

    fn seeded() -> ProptestConfig {
        ProptestConfig {
            rng_seed: RngSeed::Fixed(16),
            failure_persistence: None,
            ..ProptestConfig::with_cases(2000)
        }
    }

    #[test]
    fn paths_names_and_formulas_keep_their_characters() {
        for text in [
            "src/__init__.py and __main__",
            "2*3*4 and a**b**c",
            "面积=长*宽*高",
            "rm -rf *~ and a* b",
            r"C:\Users\dev\.config\_new\\share\*",
            "src/**/*.rs or **/test/** in ~/a and ~/b",
            "[x](y \"title\")",
        ] {
            assert_eq!(shown(text), format!("<p>{text}</p>\n"));
        }
        assert_eq!(
            shown("C:\\a\\\nb &lt;"),
            "<p>C:\\a\\<br />\nb &amp;lt;</p>\n"
        );
    }

    #[test]
    fn words_code_and_blocks_are_formatted() {
        assert_eq!(
            shown("- **Note:** *a* `b`\n- [c](d)\n\n```\n\\*\n```"),
            "<ul>\n<li><strong>Note:</strong> <em>a</em> <code>b</code></li>\n<li>[c](d)</li>\n</ul>\n\
             <pre><code>\\*\n</code></pre>\n"
        );
    }

    #[test]
    fn a_table_loses_no_cell() {
        let wide = "| a | b |\n|--|--|\n| x || y | <lost> |";
        assert_eq!(shown(wide), html! { pre { (wide) } }.into_string());
        assert!(shown("| a | b |\n|--|--|\n| x | y |").contains("<td>y</td>"));
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_word_loses_nothing(word in r"a[a-c1_*~\\/.:!\[\]()]{0,16}a") {
            prop_assert_eq!(shown(&word), format!("<p>{word}</p>\n"));
        }

        #[test]
        fn no_text_becomes_a_link_or_leaves_an_element_open(text in r"([aé *_`\\\[\]()!<>#|\n:-]|<x>|\]\(x\)|\n> |\n- ){0,24}") {
            let html = shown(&text);
            prop_assert!(["<a", "<img", "<x"].iter().all(|tag| !html.contains(tag)), "{}", html);
            for tag in ["em>", "strong>", "li>", "pre>"] {
                let count = |start: &str| html.matches(&format!("{start}{tag}")).count();
                prop_assert_eq!(count("<"), count("</"), "{}", html);
            }
        }
    }
}
