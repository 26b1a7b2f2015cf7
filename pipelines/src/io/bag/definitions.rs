//! The fields of the messages that we write, as a bag states them.

const FIELDS: [(&str, &str); 24] = [
    ("builtin_interfaces/Time", "int32 sec, uint32 nanosec"),
    ("std_msgs/Header", "builtin_interfaces/Time stamp, string frame_id"),
    ("std_msgs/String", "string data"),
    (
        "sensor_msgs/Image",
        "std_msgs/Header header, uint32 height, uint32 width, string encoding, uint8 is_bigendian, uint32 step, \
         uint8[] data",
    ),
    ("sensor_msgs/CompressedImage", "std_msgs/Header header, string format, uint8[] data"),
    (
        "sensor_msgs/CameraInfo",
        "std_msgs/Header header, uint32 height, uint32 width, string distortion_model, float64[] d, float64[9] k, \
         float64[9] r, float64[12] p, uint32 binning_x, uint32 binning_y, sensor_msgs/RegionOfInterest roi",
    ),
    ("sensor_msgs/RegionOfInterest", "uint32 x_offset, uint32 y_offset, uint32 height, uint32 width, bool do_rectify"),
    (
        "sensor_msgs/PointCloud2",
        "std_msgs/Header header, uint32 height, uint32 width, sensor_msgs/PointField[] fields, bool is_bigendian, \
         uint32 point_step, uint32 row_step, uint8[] data, bool is_dense",
    ),
    (
        "sensor_msgs/PointField",
        "uint8 INT8=1, uint8 UINT8=2, uint8 INT16=3, uint8 UINT16=4, uint8 INT32=5, uint8 UINT32=6, uint8 FLOAT32=7, \
         uint8 FLOAT64=8, string name, uint32 offset, uint8 datatype, uint32 count",
    ),
    ("vision_msgs/Detection2DArray", "std_msgs/Header header, vision_msgs/Detection2D[] detections"),
    (
        "vision_msgs/Detection2D",
        "std_msgs/Header header, vision_msgs/ObjectHypothesisWithPose[] results, vision_msgs/BoundingBox2D bbox, \
         string id",
    ),
    (
        "vision_msgs/ObjectHypothesisWithPose",
        "vision_msgs/ObjectHypothesis hypothesis, geometry_msgs/PoseWithCovariance pose",
    ),
    ("vision_msgs/ObjectHypothesis", "string class_id, float64 score"),
    ("vision_msgs/BoundingBox2D", "vision_msgs/Pose2D center, float64 size_x, float64 size_y"),
    ("vision_msgs/Pose2D", "vision_msgs/Point2D position, float64 theta"),
    ("vision_msgs/Point2D", "float64 x, float64 y"),
    ("geometry_msgs/PoseWithCovariance", "geometry_msgs/Pose pose, float64[36] covariance"),
    ("geometry_msgs/Pose", "geometry_msgs/Point position, geometry_msgs/Quaternion orientation"),
    ("tf2_msgs/TFMessage", "geometry_msgs/TransformStamped[] transforms"),
    (
        "geometry_msgs/TransformStamped",
        "std_msgs/Header header, string child_frame_id, geometry_msgs/Transform transform",
    ),
    ("geometry_msgs/Transform", "geometry_msgs/Vector3 translation, geometry_msgs/Quaternion rotation"),
    ("geometry_msgs/Vector3", "float64 x, float64 y, float64 z"),
    ("geometry_msgs/Point", "float64 x, float64 y, float64 z"),
    ("geometry_msgs/Quaternion", "float64 x 0, float64 y 0, float64 z 0, float64 w 1"),
];

/// Adds the message called `name`, and those that it holds.
fn gather(name: &str, found: &mut Vec<(&'static str, &'static str)>) {
    let Some(message) = FIELDS.into_iter().find(|message| message.0 == name && !found.contains(message)) else {
        return;
    };
    found.push(message);
    message.1.split(", ").filter_map(|field| field.split(['[', ' ']).next()).for_each(|held| gather(held, found));
}

/// A message's `ros2msg` schema: its own fields, and then those of the messages that it holds.
pub(super) fn definition(name: &str) -> String {
    let mut found = Vec::new();
    gather(&name.replace("/msg/", "/"), &mut found);
    let part = |(index, (name, fields)): (usize, &(&str, &str))| {
        let title = if index == 0 { String::new() } else { format!("{}\nMSG: {name}\n", "=".repeat(80)) };
        format!("{title}{}\n", fields.replace(", ", "\n"))
    };
    found.iter().enumerate().map(part).collect()
}
