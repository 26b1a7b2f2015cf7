//! How SLAM and VIO packages lay out their cameras, changed to one mapping for each camera.

use serde_json::{Map, Value, json};

/// Basalt's position and quaternion, as three rows of a matrix.
fn matrix(pose: &Value) -> Option<Value> {
    let [Some(px), Some(py), Some(pz), Some(x), Some(y), Some(z), Some(w)] =
        ["px", "py", "pz", "qx", "qy", "qz", "qw"].map(|key| pose[key].as_f64())
    else {
        return None;
    };
    let scale = 2.0 / (x * x + y * y + z * z + w * w);
    Some(json!([
        [1.0 - scale * (y * y + z * z), scale * (x * y - z * w), scale * (x * z + y * w), px],
        [scale * (x * y + z * w), 1.0 - scale * (x * x + z * z), scale * (y * z - x * w), py],
        [scale * (x * z - y * w), scale * (y * z + x * w), 1.0 - scale * (x * x + y * y), pz],
    ]))
}

/// Basalt has a list for each quantity.
fn basalt(document: &Value) -> Option<Value> {
    let rig = document.get("value0")?;
    let camera = |(index, lens): (usize, &Value)| {
        let camera = json!({
            "camera_model": lens["camera_type"],
            "intrinsics": lens["intrinsics"],
            "resolution": rig["resolution"][index],
            "T_imu_cam": matrix(&rig["T_imu_cam"][index]),
        });
        (format!("cam{index}"), camera)
    };
    Some(rig["intrinsics"].as_array()?.iter().enumerate().map(camera).collect())
}

/// OKVIS has a list of `cameras`. So have SVO and maplab, with all but the pose a level further down.
fn number_cameras(keys: &mut Map<String, Value>) {
    let cameras = keys.get("cameras").and_then(Value::as_array).cloned().unwrap_or_default();
    for (index, mut camera) in cameras.into_iter().enumerate() {
        if let Some(own) = camera.as_object_mut()
            && let Some(Value::Object(inner)) = own.remove("camera")
        {
            own.extend(inner);
        }
        keys.entry(format!("cam{index}")).or_insert(camera);
    }
}

/// ORB-SLAM and its heirs write `Camera.fx`.
fn nest_dotted(keys: &mut Map<String, Value>) {
    for (key, value) in keys.clone() {
        if let Some((group, name)) = key.split_once('.')
            && let Value::Object(group) = keys.entry(group).or_insert_with(|| json!({}))
        {
            group.insert(name.into(), value);
            keys.remove(&key);
        }
    }
}

/// ORB-SLAM3 states the model and size of a pair once, and the second camera's place outside it.
fn share_between_pair(keys: &mut Map<String, Value>) {
    let link = keys.get("Stereo").and_then(|stereo| stereo.get("T_c1_c2")).or(keys.get("Tlr")).cloned();
    let common = keys.get("Camera").cloned().unwrap_or_default();
    for name in ["Camera1", "Camera2"] {
        let Some(Value::Object(camera)) = keys.get_mut(name) else { continue };
        for key in ["type", "width", "height"] {
            camera.entry(key).or_insert_with(|| common[key].clone());
        }
        if name == "Camera2" {
            camera.entry("T_c1_c2").or_insert_with(|| link.clone().into());
        }
    }
}

/// stella_vslam's `Camera` is what its `StereoRectifier` makes of a pair.
fn complete_rectifier(keys: &mut Map<String, Value>) {
    let camera = keys.get("Camera").cloned().unwrap_or_default();
    let Some((pair, shift)) =
        keys.get_mut("StereoRectifier").and_then(Value::as_object_mut).zip(camera["focal_x_baseline"].as_f64())
    else {
        return;
    };
    pair.insert("resolution".into(), json!([camera["cols"], camera["rows"]]));
    for (key, shift) in [("P_left", 0.0), ("P_right", -shift)] {
        pair.insert(
            key.into(),
            json!([camera["fx"], 0, camera["cx"], shift, 0, camera["fy"], camera["cy"], 0, 0, 0, 1, 0]),
        );
    }
}

pub(super) fn regrouped(mut document: Value) -> Value {
    if let Some(keys) = document.as_object_mut() {
        number_cameras(keys);
        nest_dotted(keys);
        share_between_pair(keys);
        complete_rectifier(keys);
    }
    basalt(&document).unwrap_or(document)
}
