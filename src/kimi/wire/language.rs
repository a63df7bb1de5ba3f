//! A file's language, from a closed list, so that no part of its name is sent.

use crate::model::Name;

pub fn of(path: &[u8]) -> Name {
    let extension = path.rsplit(|&byte| byte == b'.').next().unwrap_or_default();
    Name::fixed(match &extension.to_ascii_lowercase()[..] {
        b"c" | b"h" => "C",
        b"cc" | b"cpp" | b"cxx" | b"hpp" => "C++",
        b"cs" => "C#",
        b"css" | b"scss" => "CSS",
        b"dart" => "Dart",
        b"go" => "Go",
        b"html" => "HTML",
        b"java" => "Java",
        b"js" | b"jsx" | b"mjs" | b"cjs" => "JavaScript",
        b"json" => "JSON",
        b"kt" | b"kts" => "Kotlin",
        b"lua" => "Lua",
        b"md" => "Markdown",
        b"php" => "PHP",
        b"py" => "Python",
        b"rb" => "Ruby",
        b"rs" => "Rust",
        b"scala" => "Scala",
        b"sh" | b"bash" | b"zsh" => "Bash",
        b"sql" => "SQL",
        b"swift" => "Swift",
        b"toml" => "TOML",
        b"ts" | b"tsx" | b"mts" => "TypeScript",
        b"txt" => "Plain text",
        b"vue" => "Vue",
        b"xml" => "XML",
        b"yaml" | b"yml" => "YAML",
        _ => "unknown",
    })
}
