//! `rcl_interfaces/ParameterValue`.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::keys::toml_text;

#[derive(Clone, Default, Deserialize, Serialize)]
pub(super) struct ParameterValue {
    /// Which of the others holds it, from 1, or 0 if it is not set.
    pub(super) kind: u8,
    flag: bool,
    integer: i64,
    float: f64,
    text: String,
    bytes: Vec<u8>,
    flags: Vec<bool>,
    integers: Vec<i64>,
    floats: Vec<f64>,
    texts: Vec<String>,
}

impl ParameterValue {
    /// What ROS has no type for, such as a list of lists, is its text in the pipeline file.
    pub(super) fn new(value: &Value) -> Self {
        fn all<T>(items: &[Value], read: impl Fn(&Value) -> Option<T>) -> Option<Vec<T>> {
            items.iter().map(read).collect()
        }
        let unset = Self::default;
        let known = match value {
            Value::Null => Some(unset()),
            &Value::Bool(flag) => Some(Self { kind: 1, flag, ..unset() }),
            Value::Number(number) => (number.as_i64().map(|integer| Self { kind: 2, integer, ..unset() }))
                .or_else(|| number.as_f64().map(|float| Self { kind: 3, float, ..unset() })),
            Value::String(text) => Some(Self { kind: 4, text: text.clone(), ..unset() }),
            Value::Array(items) => (all(items, Value::as_i64).map(|integers| Self { kind: 7, integers, ..unset() }))
                .or_else(|| all(items, Value::as_f64).map(|floats| Self { kind: 8, floats, ..unset() }))
                .or_else(|| {
                    all(items, |item| item.as_str().map(String::from)).map(|texts| Self { kind: 9, texts, ..unset() })
                }),
            Value::Object(_) => None,
        };
        known.unwrap_or_else(|| Self { kind: 4, text: toml_text(value), ..unset() })
    }

    pub(super) fn value(&self) -> Value {
        match self.kind {
            1 => json!(self.flag),
            2 => json!(self.integer),
            3 => json!(self.float),
            4 => json!(self.text),
            5 => json!(self.bytes),
            6 => json!(self.flags),
            7 => json!(self.integers),
            8 => json!(self.floats),
            9 => json!(self.texts),
            _ => Value::Null,
        }
    }
}
