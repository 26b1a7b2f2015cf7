//! The `ost.txt` of ROS's calibrator. It is no usual INI: a key is a line, and its numbers are the lines below.

use serde_json::{Map, Value};

use crate::Error;

pub(super) fn is_one(text: &str) -> bool {
    text.split(['\n', '\r']).any(|line| line.trim() == "[image]")
}

type Section<'a> = (&'a str, Vec<(&'a str, Vec<&'a str>)>);

fn sections(text: &str) -> Vec<Section<'_>> {
    let mut sections: Vec<Section> = Vec::new();
    let lines = text.split(['\n', '\r']).filter_map(|line| line.split(['#', ';']).next()).map(str::trim);
    for line in lines.filter(|line| !line.is_empty()) {
        if let Some(name) = line.strip_prefix('[').and_then(|line| line.strip_suffix(']')) {
            sections.push((name, Vec::new()));
        } else if let Some((_, keys)) = sections.last_mut() {
            match keys.last_mut() {
                Some((_, words)) if words.is_empty() || !line.starts_with(char::is_alphabetic) => {
                    words.extend(line.split_whitespace());
                }
                _ => keys.push((line, Vec::new())),
            }
        }
    }
    sections
}

/// One camera's keys, or a pair's under `left` and `right`.
pub(super) fn parse(text: &str) -> Result<Value, Error> {
    let mut cameras = Map::new();
    let mut camera = Map::new();
    for (name, keys) in sections(text).into_iter().filter(|(name, _)| *name != "externals") {
        for (key, words) in keys {
            let key = if ["rectification", "projection"].contains(&key) { format!("{key} matrix") } else { key.into() };
            camera.insert(key, if let [word] = words[..] { word.into() } else { words.into() });
        }
        if name != "image" {
            camera.insert("camera_name".into(), name.into());
            let side = name.rsplit('/').next().unwrap_or(name);
            let own = Value::from(std::mem::take(&mut camera));
            if cameras.insert(side.into(), own.clone()).is_some_and(|earlier| earlier != own) {
                return Err(Error::new(format!("[{name}] is given twice, with different values"), "keep one of them"));
            }
        }
    }
    Ok(cameras.into())
}
