//! The whole pipeline file as a JSON Schema, for editors.

use serde_json::{Value, json};

use super::{TopKeys, VERSION};
use crate::ops::catalog;
use crate::schema::schema;
use crate::tables;

/// One table, with the keys of all of `parts` and no others. Of two with one name, the first counts.
fn table(parts: &[&Value]) -> Value {
    let keys = parts.iter().filter_map(|part| part["properties"].as_object()).flatten();
    let mut properties = serde_json::Map::new();
    for (name, key) in keys {
        properties.entry(name).or_insert_with(|| key.clone());
    }
    let required: Vec<&Value> = parts.iter().filter_map(|part| part["required"].as_array()).flatten().collect();
    let mut table =
        json!({ "type": "object", "properties": properties, "required": required, "additionalProperties": false });
    if let Some(description) = parts[0].get("description") {
        table["description"] = description.clone();
    }
    table
}

/// The JSON Schema of pipeline files, with any [registered](crate::ops::register) stages.
///
/// It knows the keys and their types. Ranges, and what a stage accepts as its input, are checked by planning.
pub fn json_schema() -> String {
    let mut file = table(&[&schema::<TopKeys>()]);
    for (name, keys) in tables::schemas() {
        let stage = |entry: crate::ops::Entry| {
            let mut stage = table(&[&(entry.schema)(), &keys]);
            stage["properties"]["op"] = json!({ "const": entry.name, "description": stage["description"] });
            stage
        };
        let items = if name == "stage" {
            json!({ "anyOf": catalog().map(stage).collect::<Vec<_>>() })
        } else {
            table(&[&keys])
        };
        file["properties"][name] = json!({ "type": "array", "items": items });
    }
    file["$schema"] = "http://json-schema.org/draft-07/schema#".into();
    file["title"] = "planeflow pipeline".into();
    file["required"] = json!(["source", "sink"]);
    file["properties"]["version"] = json!({ "const": VERSION, "description": "The version of the file's format." });
    format!("{file:#}\n")
}
