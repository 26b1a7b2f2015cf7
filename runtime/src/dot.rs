/// A quoted Graphviz label of `lines`, in which any text stays text: `dot` reads both backslash escapes and HTML
/// entities in one.
#[doc(hidden)]
pub fn dot_label<'a>(lines: impl IntoIterator<Item = &'a str>) -> String {
    let escape = |line: &str| {
        line.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;").replace(char::is_control, " ")
    };
    format!("\"{}\"", lines.into_iter().map(escape).collect::<Vec<_>>().join("\\n"))
}
