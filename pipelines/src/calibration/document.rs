//! Every syntax that calibrations are saved in, as one kind of tree.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use regex_lite::Regex;
use serde_json::{Map, Value};
use serde_saphyr::NonFiniteFloatPolicy;

use super::{archive, dialects, ini};
use crate::Error;
use crate::text::text_of;

/// No calibration lies deeper in its file.
const DEEPEST_ELEMENT: usize = 8;

/// The documents of a file, which its first bytes tell how to read.
pub(super) fn load(file: &Path, about: impl Fn(Error) -> Error) -> Result<Vec<Value>, Error> {
    let unreadable = |error| Error::io("read", file, &error);
    let mut bytes = BufReader::new(File::open(file).map_err(unreadable)?);
    let convert = |kind: &str| {
        let help = "load it in Python, and save it with `numpy.savez(\"camera.npz\", camera_matrix=K, dist_coeffs=D)`";
        Err(Error::new(format!("it is {kind}"), help))
    };
    let documents = match bytes.fill_buf().map_err(unreadable)? {
        [b'P', b'K', 3, 4, ..] => archive::npz(bytes),
        [0x1f, 0x8b, ..] => archive::calibrator(bytes),
        [0x80, 2..=5, ..] => convert("a Python pickle, which only Python can read"),
        [0x93, b'N', b'U', b'M', ..] => convert("one NumPy array, and a calibration needs two"),
        start if start.starts_with(b"MATLAB ") => convert("a MATLAB file"),
        _ => parse(&text_of(bytes, file)?),
    };
    Ok(documents.map_err(about)?.into_iter().map(dialects::regrouped).collect())
}

/// The documents of `text` that hold anything.
pub(super) fn parse(text: &str) -> Result<Vec<Value>, Error> {
    let text = text.trim_start_matches('\u{feff}');
    if text.trim_start().starts_with('<') {
        xml(text.trim_start()).map(|root| vec![root])
    } else if ini::is_one(text) {
        ini::parse(text).map(|root| vec![root])
    } else {
        yaml(text)
    }
}

fn invalid(language: &str, cause: impl std::fmt::Display) -> Error {
    Error::new(format!("this is not valid {language} ({cause})"), "mend the text there, or save the calibration again")
}

/// JSON is YAML too.
fn yaml(text: &str) -> Result<Vec<Value>, Error> {
    // YAML would take a no-break space, as web pages have, for part of a key.
    let text = text.replace('\u{a0}', " ").replace("\r\n", "\n");
    // OpenCV's `%YAML:1.0`, and its comments in JSON, are in neither standard. Blank lines keep the line numbers.
    let is_from_opencv = text.contains("%YAML:");
    let is_opencvs = |line: &str| ["%YAML", "//"].iter().any(|start| line.trim_start().starts_with(start));
    let lines: Vec<&str> = text.split(['\n', '\r']).map(|line| if is_opencvs(line) { "" } else { line }).collect();
    let mut text = lines.join("\n");
    if is_from_opencv {
        // It needs no space after a key, and ORB-SLAM's own files leave some out.
        let key = Regex::new(r"(?m)^([ \t]*[A-Za-z_][\w.]*:)(\S)").expect("the pattern is a constant");
        text = key.replace_all(&text, "$1 $2").into_owned();
    }
    // A NaN under a key that is never read does no harm.
    let options = serde_saphyr::options! { non_finite_float_policy: NonFiniteFloatPolicy::AsString };
    let documents: Vec<Value> = serde_saphyr::from_multiple_with_options(&text, options)
        .map_err(|error| invalid("YAML or JSON", error.without_snippet()))?;
    Ok(documents.into_iter().filter(|document| !document.is_null()).collect())
}

fn xml(text: &str) -> Result<Value, Error> {
    let document = roxmltree::Document::parse(text).map_err(|error| invalid("XML", error))?;
    element(document.root_element(), 0)
}

/// FileStorage writes a list as words, or as elements named `_`.
fn element(node: roxmltree::Node, depth: usize) -> Result<Value, Error> {
    let children: Vec<_> = node.children().filter(|child| child.is_element() && depth < DEEPEST_ELEMENT).collect();
    if children.is_empty() {
        let text: String = node.children().filter(|child| child.is_text()).filter_map(|child| child.text()).collect();
        let words: Vec<&str> = text.split_whitespace().map(|word| word.trim_matches('"')).collect();
        return Ok(if let [word] = words[..] { word.into() } else { words.into() });
    } else if children.iter().all(|child| child.has_tag_name("_")) {
        return children.into_iter().map(|child| element(child, depth + 1)).collect();
    }
    let mut entries = Map::new();
    for child in children {
        let (name, value) = (child.tag_name().name(), element(child, depth + 1)?);
        if entries.get(name).is_some_and(|earlier| *earlier != value) {
            return Err(Error::new(format!("<{name}> is given twice, with different values"), "keep one of them"));
        }
        entries.insert(name.into(), value);
    }
    Ok(entries.into())
}
