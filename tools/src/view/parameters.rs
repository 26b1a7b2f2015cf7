//! The stages' parameters and the cameras' controls, as one list.

use planeflow_board::v4l2::Device;
use planeflow_pipelines::{Control, Error, watch};
use serde_json::{Map, Value, json};

use crate::edits::Edits;

pub(super) fn list(control: &Control, edits: &Edits) -> Value {
    let mut all = Vec::new();
    for table in watch::view(control).iter().flat_map(|view| &view.tables) {
        let Some(device) = table.camera.as_ref().and_then(|(path, _)| Device::open(path).ok()) else { continue };
        all.extend(device.controls().iter().map(|own| {
            let schema = json!({ "type": "integer", "minimum": own.range.start(), "maximum": own.range.end(), "default": own.default });
            let name = format!("{}.{}", table.name, own.name);
            json!({ "name": name, "value": device.value(&own.name), "summary": "The camera's own control.", "schema": schema })
        }));
    }
    let parameters = control.parameters().into_iter();
    all.extend(
        parameters
            .map(|own| json!({ "name": own.name, "value": own.value, "summary": own.summary, "schema": own.schema })),
    );
    json!({ "parameters": all, "unsaved": edits.unsaved().keys().collect::<Vec<_>>() })
}

/// The stages' are set together, and then each camera's.
pub(super) fn set(control: &Control, edits: &Edits, values: Map<String, Value>) -> Result<(), Error> {
    let view = watch::view(control);
    let source = |name: &str| {
        let (owner, key) = name.rsplit_once('.')?;
        let table =
            view.iter().flat_map(|view| &view.tables).find(|table| table.op == "source" && table.name == owner)?;
        Some((table, key.to_owned()))
    };
    let (controls, keys): (Vec<_>, Vec<_>) = values.into_iter().partition(|(name, _)| source(name).is_some());
    if !keys.is_empty() {
        control.set_parameters(&keys)?;
    }
    // As the run has read them, since a value may have come as text.
    for parameter in control.parameters().into_iter().filter(|own| keys.iter().any(|(name, _)| *name == own.name)) {
        edits.note(parameter.name, parameter.value);
    }
    for (name, value) in controls {
        control.set(&name, &value).wait()?;
        let Some((table, key)) = source(&name) else { continue };
        let entry = format!("{}.controls", table.name);
        let written = || json!(table.camera.as_ref().map(|(_, controls)| controls.clone()).unwrap_or_default());
        let mut all = edits.unsaved().remove(&entry).unwrap_or_else(written);
        all[key] = value;
        edits.note(entry, all);
    }
    Ok(())
}
