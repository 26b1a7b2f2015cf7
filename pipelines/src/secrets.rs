//! Keeps passwords out of everything that is shown or passed on.

use std::ops::Range;
use std::sync::LazyLock;

use regex_lite::Regex;
use toml::de::{DeTable, DeValue};
use toml_parser::lexer::TokenKind;

const MASK: &str = "***";
/// GStreamer properties whose values help to tell descriptions apart. An address among them is masked as any other.
const HARMLESS_PROPERTIES: [&str; 9] =
    ["location", "uri", "device", "sensor-id", "format", "width", "height", "framerate", "name"];
/// A value, in quotes that may be escaped, or bare.
const VALUE: &str = r#"(\\".*?\\"|"[^"\n]*"|'[^'\n]*'|[^\s"']+)"#;

struct Patterns {
    /// Each has one group, which is secret.
    secrets: Vec<Regex>,
    description: Regex,
    property: Regex,
}

static PATTERNS: LazyLock<Patterns> = LazyLock::new(|| {
    let compile = |pattern: &str| Regex::new(pattern).expect("the patterns are constants");
    let secrets = [
        // Up to the last `@`, since people leave `@`, `/` and spaces in a password unescaped.
        r#"://((?:[^"'\n]|["'][^\s,:}\]])*)@"#,
        // The same, with the scheme mistyped or left out.
        r#"[\w.-]:/?([^\s/"'][^\s"']*)@[\w\[]"#,
        // A query, or the settings that some cameras take in the path.
        r#"://[^\s"'?=;]*[?=;]([^\s"']+)"#,
        // A stream's key.
        r#"(?i)rtmp\w*://[^\s"'/]*/([^\s"']+)"#,
        r#"://[^\s"']*/([A-Za-z0-9-]{16,})"#,
        &format!(r"(?i)(?:pass|pw|secret|token|credential|auth|[_-]key)[\w-]*[ \t]*=[ \t]*{VALUE}"),
    ];
    Patterns {
        secrets: secrets.map(compile).into(),
        description: compile(r#"(?s:"""\s*gst:.*?(?:"""|\z)|'''\s*gst:.*?(?:'''|\z))|gst:[^`\n].*"#),
        property: compile(&format!(r"([\w-]+)\s*=\s*{VALUE}")),
    }
});

/// The parts of `text` that may be secret, in order and apart.
pub(crate) fn find(text: &str) -> Vec<Range<usize>> {
    let matches = PATTERNS.secrets.iter().flat_map(|pattern| pattern.captures_iter(text));
    let mut spans: Vec<Range<usize>> = matches.filter_map(|found| Some(found.get(1)?.range())).collect();
    for description in PATTERNS.description.find_iter(text) {
        let properties = PATTERNS.property.captures_iter(description.as_str());
        let values = properties.filter(|found| !HARMLESS_PROPERTIES.contains(&&found[1]));
        let start = description.start();
        spans.extend(values.filter_map(|found| found.get(2)).map(|value| start + value.start()..start + value.end()));
    }
    spans.sort_by_key(|span| span.start);
    spans.dedup_by(|next, last| {
        let overlaps = next.start <= last.end;
        if overlaps {
            last.end = last.end.max(next.end);
        }
        overlaps
    });
    spans
}

/// `text` without the passwords, queries and properties of the addresses and `gst:` descriptions in it.
#[doc(hidden)]
pub fn redact(text: &str) -> String {
    let mut redacted = text.to_owned();
    // Nearly all messages have no address, and need no patterns.
    if text.contains(['@', '=']) || text.contains("://") {
        for span in find(text).into_iter().rev() {
            redacted.replace_range(span, MASK);
        }
    }
    redacted
}

fn comments(file: &str) -> impl Iterator<Item = Range<usize>> {
    let tokens = toml_parser::Source::new(file).lex().filter(|token| token.kind() == TokenKind::Comment);
    tokens.map(|token| token.span().start()..token.span().end())
}

/// A pipeline file fit to be quoted, with every other byte in its place. Comments go too, since they hold old addresses.
pub(crate) fn mask_file(text: &str) -> String {
    let comments = comments(text).map(|span| (span.start + 1..span.end, b' '));
    let mut bytes = text.as_bytes().to_vec();
    for (span, filler) in find(text).into_iter().map(|span| (span, b'*')).chain(comments) {
        for byte in bytes[span].iter_mut().filter(|byte| !b"\r\n".contains(byte)) {
            *byte = filler;
        }
    }
    String::from_utf8_lossy(&bytes).into()
}

/// A pipeline file fit to be recorded: without comments, and without any `uri`. A replay reads only its stages.
pub(crate) fn withhold(pipeline: &str) -> String {
    let Ok(document) = DeTable::parse(pipeline) else { return String::new() };
    let ends = ["source", "sink"].into_iter().filter_map(|key| document.get_ref().get(key));
    // A lone `[source]` counts as a list of one.
    let ends = ends.flat_map(|ends| match ends.get_ref() {
        DeValue::Array(list) => &list[..],
        _ => std::slice::from_ref(ends),
    });
    let uris = ends.filter_map(|end| Some((end.get_ref().get("uri")?.span(), "\"withheld\"")));
    // The text is edited in place, since the order of its tables is their wiring.
    let mut edits: Vec<_> = uris.chain(comments(pipeline).map(|span| (span, ""))).collect();
    edits.sort_by_key(|(span, _)| std::cmp::Reverse(span.start));
    let mut withheld = pipeline.to_owned();
    edits.into_iter().for_each(|(span, text)| withheld.replace_range(span, text));
    withheld
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_spelling_of_a_secret_is_shown_and_the_host_is() {
        for text in [
            "rtsp://admin:hunter2@camera/s",
            "RTSPS://admin:p@ss/hunter2 #?\"x@camera:322/s",
            "rtsp:/admin:hunter2@camera/s",
            "admin:hunter2@camera/s",
            "rtsp://camera/s?user=admin&p=hunter2",
            "rtsp://camera/user=admin_password=hunter2_channel=1.sdp",
            "rtsps://camera:7441/hunter2hunter2hunter2",
            "gst:rtspsrc location=rtsp://camera/s user-id=admin user-pw=hunter2 ! decodebin",
            "gst:souphttpsrc location=http://camera/ extra-headers=\"h, X=(string)a hunter2\"",
            "gst:flvmux ! rtmpsink location='rtmp://camera/live/hunter2 live=1'",
            "gst:srtsink uri=srt://camera:1 whatever = hunter2",
        ] {
            let basic = toml::Value::from(text).to_string();
            let files = [format!("uri = {basic}"), format!("uri = {text:?}"), format!("uri = '''\n{text}\n'''")];
            for shown in
                files.iter().map(|file| mask_file(file)).chain([redact(text), redact(&format!("{text:?}: no"))])
            {
                assert!(!shown.contains("hunter2") && shown.contains("camera"), "{shown}");
            }
        }
    }

    #[test]
    fn a_masked_file_keeps_its_places_and_loses_its_comments() {
        let file = "uri = \"\"\"gst:a\n  b=é\"\"\" # was hunter2\r\npassword = 'hunter2'\nuri = 'bag#/left'\n";
        let masked = "uri = \"\"\"gst:a\n  b=**\"\"\" #            \r\npassword = *********\nuri = 'bag#/left'\n";
        assert_eq!(mask_file(file), masked);
    }

    #[test]
    fn addresses_are_withheld_however_the_tables_are_written() {
        for file in [
            "[[source]]\nuri = URI\n# uri = URI\n[[stage]]\nabove = 5\n[[sink]]\nuri = 'out.npy'",
            "\u{feff}[source]\nuri = URI\n[stage]\nabove = 5\n[sink]\nuri = 'out.npy'",
            "sink = { uri = URI }\nsource = [{ uri = URI }, { uri = 'in.raw' }]\nstage = [{ above = 5 }]",
        ] {
            let found = withhold(&file.replace("URI", "'rtsp://me:hunter2@camera/'"));
            assert!(!found.contains("hunter2") && found.contains("above = 5"), "{found}");
        }
    }
}
