//! The JSON Schemas of tables' keys, and what they tell a reader.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::Value;

/// The JSON Schema of a table's keys.
pub(crate) fn schema<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::default().with(|settings| settings.inline_subschemas = true);
    settings.into_generator().into_root_schema_for::<T>().into()
}

pub(crate) fn summary(schema: &Value) -> String {
    schema["description"].as_str().unwrap_or_default().split("\n\n").next().unwrap_or_default().replace('\n', " ")
}

/// The values that a key takes.
pub(crate) fn kind(schema: &Value) -> String {
    let options = ["oneOf", "anyOf", "enum"].iter().find_map(|key| schema[key].as_array());
    if let Some(options) = options {
        return options.iter().map(kind).filter(|kind| kind != "null").collect::<Vec<_>>().join(" or ");
    } else if let Some(constant) = schema.get("const").or(Some(schema).filter(|schema| !schema.is_object())) {
        return constant.to_string();
    }
    match (schema["type"].as_str().or(schema["type"][0].as_str()), schema["maxItems"].as_u64()) {
        (Some("array"), Some(length)) => format!("[{length} x {}]", kind(&schema["items"])),
        (Some("array"), None) => format!("[{}, ...]", kind(&schema["items"])),
        (name, _) => name.unwrap_or("value").into(),
    }
}

/// What to give a key whose value was refused.
pub(crate) fn describe_key(name: &str, schema: &Value) -> String {
    format!("`{name}` takes {}. {}", kind(schema), summary(schema)).trim_end_matches([' ', '.']).into()
}
