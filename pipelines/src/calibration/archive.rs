//! Calibrations that are not text: NumPy's `.npz`, and the `calibrationdata.tar.gz` of ROS's calibrator.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::io::{self, Read, Seek};

use serde_json::{Map, Value, json};

use super::document;
use crate::Error;
use crate::npy::Header;
use crate::text::MAX_FILE_BYTES;

/// Longer arrays are maps and corners, which are not read.
const LONGEST_ARRAY_BYTES: u64 = 1024;

fn damaged(cause: impl Display) -> Error {
    Error::new(format!("the archive is damaged ({cause})"), "copy it again, or save the calibration again")
}

/// Its numbers in C order, or its text. `None` for any other array.
fn array(mut bytes: impl Read) -> io::Result<Option<Value>> {
    let Some(header) = Header::read(&mut bytes) else { return Ok(None) };
    let mut data = Vec::new();
    bytes.take(LONGEST_ARRAY_BYTES + 1).read_to_end(&mut data)?;
    if header.type_code.starts_with("<U") {
        let letters = data.as_chunks().0.iter().filter_map(|&code| char::from_u32(u32::from_le_bytes(code)));
        return Ok(Some(letters.collect::<String>().into()));
    } else if header.kind.is_none() || header.data_bytes() != data.len() as u64 {
        return Ok(None);
    }
    let mut numbers = (0..data.len() / header.item_bytes).map(|index| header.number(&data, header.place(index)));
    Ok(if header.shape.is_empty() { numbers.next().map(Value::from) } else { Some(numbers.collect()) })
}

pub(super) fn npz(file: impl Read + Seek) -> Result<Vec<Value>, Error> {
    let mut archive = zip::ZipArchive::new(file).map_err(damaged)?;
    let mut arrays = Map::new();
    for index in 0..archive.len() {
        let entry = archive.by_index(index).map_err(damaged)?;
        let Some(name) = entry.name().map_err(damaged)?.strip_suffix(".npy").map(String::from) else { continue };
        // Text, so that it is an error only under a key that is read.
        arrays.insert(name, array(entry).map_err(damaged)?.unwrap_or_else(|| "objects, or a long array".into()));
    }
    Ok(vec![arrays.into()])
}

/// The calibrator's own files, by name, from among its pictures.
fn texts(file: impl Read) -> io::Result<BTreeMap<String, String>> {
    let mut texts = BTreeMap::new();
    for entry in tar::Archive::new(flate2::read::GzDecoder::new(file)).entries()? {
        let entry = entry?;
        let name = entry.path()?.file_name().unwrap_or_default().to_string_lossy().into_owned();
        if ["ost.yaml", "left.yaml", "right.yaml", "ost.txt"].contains(&name.as_str()) {
            texts.insert(name, io::read_to_string(entry.take(MAX_FILE_BYTES as u64))?);
        }
    }
    Ok(texts)
}

pub(super) fn calibrator(file: impl Read) -> Result<Vec<Value>, Error> {
    let texts = texts(file).map_err(damaged)?;
    let only = |text: &str| document::parse(text).map(|mut documents| documents.pop());
    if let Some((left, right)) = texts.get("left.yaml").zip(texts.get("right.yaml")) {
        return Ok(vec![json!({ "left": only(left)?, "right": only(right)? })]);
    }
    // The YAML names its model, which the older text does not.
    let text = texts.get("ost.yaml").or(texts.get("ost.txt")).ok_or_else(|| {
        Error::new("the archive has no `ost.yaml` or `ost.txt`", "unpack it, and name the calibration inside")
    })?;
    document::parse(text)
}
