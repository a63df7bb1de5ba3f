//! Server-sent events, as the HTML standard has them.

/// The data of each event. The last is given even if its blank line never came.
pub fn data(stream: &str) -> Vec<String> {
    let stream = stream.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    let (mut events, mut lines) = (Vec::new(), Vec::new());
    for line in stream.split(['\n', '\r']).chain([""]) {
        if let Some(data) = line.strip_prefix("data:") {
            lines.push(data.strip_prefix(' ').unwrap_or(data));
        } else if line.is_empty() && !lines.is_empty() {
            events.push(lines.join("\n"));
            lines.clear();
        }
    }
    events
}
