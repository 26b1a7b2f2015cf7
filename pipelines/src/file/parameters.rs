//! The keys that can be live, with their values.

use serde_json::Value;

use super::Pipeline;
use crate::ops::find;
use crate::schema::summary;

/// A stage's key that can be live.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Parameter {
    /// The stage's name and the key, joined by a dot, as [`Control::set`](crate::Control::set) takes them.
    pub name: String,
    /// As the file has it, or its default, or null if it has none.
    pub value: Value,
    /// What it means.
    pub summary: String,
    /// The JSON Schema of its values.
    pub schema: Value,
}

/// Floats stay floats even where the file has a whole number, since ROS tells the two apart.
fn typed(value: Value, schema: &Value) -> Value {
    let is_float = schema["type"] == "number" || schema["type"][0] == "number";
    match value {
        Value::Array(items) => items.into_iter().map(|item| typed(item, &schema["items"])).collect(),
        Value::Number(number) if is_float => number.as_f64().into(),
        other => other,
    }
}

impl Pipeline {
    /// Those of all its stages, in order.
    pub fn parameters(&self) -> Vec<Parameter> {
        let mut found = Vec::new();
        for (stage, entry) in self.stages.iter().filter_map(|stage| Some((stage, find(stage.value.op)?))) {
            let keys = (entry.schema)();
            for key in entry.live_keys() {
                let schema = keys["properties"][&key].clone();
                let written = stage.value.keys.get(&key).and_then(|value| serde_json::to_value(value).ok());
                let value = typed(written.unwrap_or_else(|| schema["default"].clone()), &schema);
                found.push(Parameter {
                    name: format!("{}.{key}", stage.name),
                    value,
                    summary: summary(&schema),
                    schema,
                });
            }
        }
        found
    }
}
